// What `cordon top` shows: the latest status, and how throughput and the queue have moved.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "runner/cli/tools/screen.hpp"
#include "runner/protocol/json.hpp"

namespace cordon::tools {

class Dashboard {
 public:
  explicit Dashboard(json::object status) { update(std::move(status)); }

  void update(json::object status);
  // The last figures stay, under this message.
  void lose_contact(std::string cause);
  [[nodiscard]] std::vector<Line> lines(ScreenSize size) const;

 private:
  struct Sample {
    double jobs_a_second = 0;
    double queued = 0;
    bool answered = true;
  };

  void remember(Sample sample);
  [[nodiscard]] Line title() const;
  [[nodiscard]] Line chart(std::string_view label, double Sample::* figure, std::size_t columns) const;

  json::object status_;
  std::string outage_;
  std::deque<Sample> history_;
};

}  // namespace cordon::tools
