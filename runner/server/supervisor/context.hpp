#pragma once

#include "runner/server/supervisor/async.hpp"
#include "runner/server/supervisor/committed_counters.hpp"
#include "runner/server/supervisor/settings.hpp"
#include "runner/server/supervisor/statistics.hpp"

namespace cordon {

// What the parts of the supervisor share, on the loop's thread.
struct SupervisorContext {
  SharedSettings settings;
  CommittedCounters counters;
  Statistics statistics;
  Watchers watchers;
};

}  // namespace cordon
