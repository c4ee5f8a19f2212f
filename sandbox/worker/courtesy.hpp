// While a resident process serves a batch, it and the worker wake each other twice a job. A worker that does not
// preempt when it is woken (SCHED_BATCH) causes fewer switches, and gets the same share of the CPU.
#pragma once

#include <sched.h>

#include <utility>

namespace cordon::sandbox {

class Courtesy {
 public:
  // For the calling thread. Turn it off before starting another, which would inherit it.
  void set(bool courteous) {
    if (!may_choose_ || std::exchange(courteous_, courteous) == courteous) return;
    const sched_param no_priority{};
    ::sched_setscheduler(0, courteous ? SCHED_BATCH : SCHED_OTHER, &no_priority);
  }

 private:
  // A policy that the operator has chosen stays.
  bool may_choose_ = ::sched_getscheduler(0) == SCHED_OTHER;
  bool courteous_ = false;
};

}  // namespace cordon::sandbox
