// Pauses one tenant's use of a plugin that keeps crashing, and probes it with one job at a time.
#pragma once

#include <algorithm>
#include <string>

#include "base/outcome.hpp"

namespace cordon::scheduling {

class Breaker {
 public:
  static constexpr int failures_to_open = 5;
  static constexpr Duration first_pause = 1s;
  static constexpr Duration longest_pause = 5min;

  void record(const Outcome& outcome, Instant now) {
    const Reason reason = outcome.reason;
    // A resident process that ends in the middle of a job gives `exit` with no code.
    if (reason == Reason::none || (reason == Reason::exit && outcome.exit_code)) {
      *this = {};
      return;
    }
    const bool crashed = reason == Reason::exit || reason == Reason::signal || reason == Reason::blocked_syscall;
    if (!crashed && reason != Reason::start_failed) return;
    message_ = outcome.message;
    // A job that was already running when the pause began does not lengthen it.
    if (++failures_ < failures_to_open || now < paused_until_) return;
    pause_ = std::clamp(pause_ * 2, first_pause, longest_pause);
    paused_until_ = now + pause_;
  }

  [[nodiscard]] bool open() const { return failures_ >= failures_to_open; }
  [[nodiscard]] int failures() const { return failures_; }
  [[nodiscard]] Instant paused_until() const { return paused_until_; }
  [[nodiscard]] const std::string& message() const { return message_; }

 private:
  int failures_ = 0;
  Duration pause_{};
  Instant paused_until_;
  std::string message_;
};

}  // namespace cordon::scheduling
