#pragma once

#include "base/units.hpp"
#include "runner/client/console.hpp"

namespace cordon::nats {

// A warning about trouble that lasts, printed when the trouble begins and then every few minutes.
class RateLimitedWarning {
 public:
  void print(std::string_view text) {
    const auto now = steady_now();
    if (now < last_time_ + (text == last_text_ ? 5min : 5s) && !last_text_.empty()) return;
    last_time_ = now;
    last_text_ = text;
    console::notice(text);
  }

 private:
  std::string last_text_;
  Instant last_time_;
};

}  // namespace cordon::nats
