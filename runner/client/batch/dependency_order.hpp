// Holds back the lines that name a key before its job has come, since the supervisor takes no such job.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.hpp"
#include "runner/client/digest_map.hpp"

namespace cordon::batch {

class DependencyOrder {
 public:
  struct Line {
    std::size_t index = 0;
    std::size_t number = 0;
    std::string text;
    std::string key;
    std::vector<std::string> awaited_keys;
  };

  [[nodiscard]] bool has_come(std::string_view key) const;
  void mark_come(std::string_view key);
  void hold(Line line);
  // A line whose keys have all come since.
  std::optional<Line> take_ready();
  // At the end of the input: the cycle or the unknown key that still holds a line, which Error::line gives.
  [[nodiscard]] std::optional<Error> fault() const;

 private:
  struct Held {
    Line line;
    std::size_t missing = 0;
  };

  client::DigestMap come_;
  // By line number.
  std::map<std::size_t, Held> held_;
  std::unordered_map<std::uint64_t, std::vector<std::size_t>> waiting_for_;
  std::deque<Line> ready_;
};

}  // namespace cordon::batch
