// Ends blocking waits early, from a signal handler or another thread.
#pragma once

#include <atomic>
#include <exception>
#include <optional>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace cordon::client {

// Thrown by a wait whose flag was raised.
struct Stopped : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }
};

class StopFlag {
 public:
  StopFlag();

  // raise() is safe in a signal handler.
  void raise();
  void check() const;
  [[nodiscard]] int fd() const { return event_.get(); }

 private:
  Fd event_;
  std::atomic<bool> raised_ = false;
};

// Waits for poll() events, and returns false if the limit passes first. `stop` may be null.
bool await_ready(int fd, short events, const StopFlag* stop, std::optional<Duration> limit = {});
void sleep_for(Duration time, const StopFlag* stop);

StopFlag& signal_flag();
// From now on, the first SIGINT, SIGTERM or SIGHUP raises signal_flag(), and the second ends the program.
StopFlag& stop_on_signals();
// The signal that raised signal_flag(), or 0.
int caught_signal();

}  // namespace cordon::client
