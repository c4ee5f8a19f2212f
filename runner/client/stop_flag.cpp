#include "runner/client/stop_flag.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.hpp"

namespace cordon::client {
namespace {

constinit std::atomic<int> first_signal = 0;

void on_signal(int number) {
  if (first_signal.exchange(number) != 0) ::_exit(128 + number);
  signal_flag().raise();
}

}  // namespace

StopFlag::StopFlag() : event_(checked(::eventfd(0, EFD_CLOEXEC), "eventfd")) {}

void StopFlag::raise() {
  raised_ = true;
  ::eventfd_write(event_.get(), 1);
}

void StopFlag::check() const {
  if (raised_) throw Stopped();
}

bool await_ready(int fd, short events, const StopFlag* stop, std::optional<Duration> limit) {
  std::array<pollfd, 2> watched{{{fd, events, 0}, {stop != nullptr ? stop->fd() : -1, POLLIN, 0}}};
  const auto end = steady_now() + limit.value_or(0s);
  for (;;) {
    const auto left = std::max<Duration>(end - steady_now(), 0s);
    const timespec timeout{left / 1s, left % 1s / 1ns};
    const int ready = ::ppoll(watched.data(), watched.size(), limit ? &timeout : nullptr, nullptr);
    if (ready < 0 && errno != EINTR) throw_errno("poll");
    if (stop != nullptr) stop->check();
    if (ready >= 0) return ready > 0;
  }
}

void sleep_for(Duration time, const StopFlag* stop) { await_ready(-1, 0, stop, time); }

StopFlag& signal_flag() {
  static StopFlag flag;
  return flag;
}

StopFlag& stop_on_signals() {
  // The flag is constructed here, since a signal handler may not do that.
  auto& flag = signal_flag();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    // A signal that is ignored, as under nohup, stays ignored.
    if (action.sa_handler == SIG_IGN) continue;
    // Without SA_RESTART, so that a blocked write returns.
    action = {};
    action.sa_handler = on_signal;
    ::sigaction(number, &action, nullptr);
  }
  return flag;
}

int caught_signal() { return first_signal; }

}  // namespace cordon::client
