// A timer that stays set from job to job. A timeout on each poll would reprogram the CPU's timer twice a job, which is
// costly in a virtual machine.
#pragma once

#include <sys/timerfd.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/units.hpp"

namespace cordon::sandbox {

inline timespec to_timespec(Duration duration) {
  return {duration / 1s, std::chrono::nanoseconds(duration % 1s).count()};
}

class Alarm {
 public:
  // Returns a descriptor that is readable at that time, or earlier.
  int set_for(Instant time, Instant now) {
    // Setting the timer anew is cheaper than being woken early.
    if (time < set_for_ || set_for_ <= now + (time - now) * 3 / 4) {
      const itimerspec setting{.it_value = to_timespec(time.time_since_epoch())};
      checked(::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr), "cannot set a timer");
      set_for_ = time;
    }
    return timer_.get();
  }

 private:
  Fd timer_{checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "cannot create a timer")};
  Instant set_for_;
};

}  // namespace cordon::sandbox
