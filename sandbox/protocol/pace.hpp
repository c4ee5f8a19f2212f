// How far quick jobs are handed out, reported and recorded in groups. Waking a thread, or a commit, costs about as much
// CPU as a tiny job does, so larger groups give more jobs a second, and smaller ones earlier news of each.
#pragma once

#include "base/units.hpp"

namespace cordon {

struct Pace {
  // When a job has run this long, its worker reports it, gives back those behind it, and starts to publish its logs.
  Duration long_job;
  // The most work that a worker is handed at once.
  Duration time_ahead;
  // How long a report may wait for others: in its worker, and then before it is committed.
  Duration longest_hold;
  Duration longest_gathering;
};

inline constexpr Pace single_pace{20ms, 24ms, 15ms, 50ms};
inline constexpr Pace batch_pace{100ms, 400ms, 200ms, 200ms};

constexpr const Pace& pace_of(bool in_batch) { return in_batch ? batch_pace : single_pace; }

}  // namespace cordon
