#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/units.hpp"
#include "runner/client/console.hpp"

namespace cordon::nats {

// A notice about trouble that lasts. It is printed when the trouble begins, and then now and again.
class Complaint {
 public:
  void make(std::string_view text) {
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
