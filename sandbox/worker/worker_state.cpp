#include "sandbox/worker/worker_state.hpp"

#include <algorithm>
#include <array>
#include <csignal>

namespace cordon::sandbox {
namespace {

// Freeing a great deal of memory takes seconds.
constexpr Duration longest_death = 20s;

}  // namespace

void poll_until(std::span<pollfd> descriptors, Instant time, Instant now) {
  const auto timeout = to_timespec(std::max(time - now, Duration::zero()));
  if (::ppoll(descriptors.data(), descriptors.size(), time == Instant::max() ? nullptr : &timeout, nullptr) < 0) {
    if (errno != EINTR) throw_errno("cannot wait for events");
  }
}

bool WorkerState::kill_processes() {
  if (!sandbox.has_processes()) return true;
  const Channel::BlockingSection blocking(channel);
  sandbox.signal(SIGKILL);
  const auto since = steady_now();
  for (auto now = since; now < since + longest_death; now = steady_now()) {
    std::array ended{pollfd{sandbox.child_events(), POLLIN, 0}};
    poll_until(ended, now + std::clamp<Duration>((now - since) / 2, 50us, 20ms), now);
    sandbox.reap();
    if (!sandbox.has_processes()) return true;
  }
  return false;
}

void WorkerState::close_sandbox() {
  if (!kill_processes()) throw WorkerFault{"a job's process cannot be killed; it may be waiting for a file system"};
  resident.reset();
  const Channel::BlockingSection blocking(channel);
  sandbox.close();
}

}  // namespace cordon::sandbox
