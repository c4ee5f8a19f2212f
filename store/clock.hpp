// Two clocks. Records and a deadline that is given as a time use the wall clock. Whatever lasts for a duration uses
// service time: delays, back-offs, other deadlines, quotas' periods, holds on uploads, and retention.
//
// Service time begins as the wall clock's, and ignores its steps. While a supervisor runs, it follows the monotonic
// clock. Between two supervisors it advances as far as the wall clock did, and never goes back.
#pragma once

#include "base/units.hpp"

namespace cordon::store {

// How far the wall clock is ahead of the monotonic one. It changes only when the wall clock is stepped.
Duration wall_offset();
inline Timestamp to_wall(Instant time) { return Timestamp(time.time_since_epoch() + wall_offset()); }

// One moment on both clocks.
struct Moment {
  Timestamp service;
  Timestamp wall;
};

// What the database keeps of the clocks, for the next supervisor.
struct SavedClock {
  // The wall clock minus service time: the sum of the steps so far.
  Duration wall_lead{};
  Timestamp last_time;

  bool operator==(const SavedClock&) const = default;
};

class ServiceClock {
 public:
  explicit ServiceClock(const SavedClock& saved = {});

  [[nodiscard]] Timestamp now() const { return Timestamp(steady_now().time_since_epoch() + offset_); }
  [[nodiscard]] Moment read() const;

 private:
  Duration offset_;
};

}  // namespace cordon::store
