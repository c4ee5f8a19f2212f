#include "store/clock.hpp"

#include <algorithm>

namespace cordon::store {

// The offset is kept while it fits a new reading, so that the jitter of reading two clocks cannot reorder times.
Duration wall_offset() {
  thread_local Duration offset{};
  const auto before = steady_now().time_since_epoch() - 1us;
  const auto wall = wall_now().time_since_epoch();
  return offset = std::clamp(offset, wall - (steady_now().time_since_epoch() + 1us), wall - before);
}

ServiceClock::ServiceClock(const SavedClock& saved)
    : offset_(std::max(wall_offset() - saved.wall_lead,
                       saved.last_time.time_since_epoch() - steady_now().time_since_epoch())) {}

Moment ServiceClock::read() const {
  const Instant instant = steady_now();
  return {Timestamp(instant.time_since_epoch() + offset_), to_wall(instant)};
}

}  // namespace cordon::store
