// Holds back the lines that name a key before that key's own line, since the supervisor takes no such job.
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

  [[nodiscard]] bool has_passed(std::string_view key) const;
  void mark_passed(std::string_view key);
  void hold(Line line);
  // A line whose awaited keys have all passed since.
  std::optional<Line> take_ready();
  // At the end of the input: the cycle or the unknown key that still holds a line, which Error::line gives.
  [[nodiscard]] std::optional<Error> fault() const;

 private:
  struct Held {
    Line line;
    std::size_t missing = 0;
  };

  client::DigestMap passed_;
  // By line number.
  std::map<std::size_t, Held> held_;
  std::unordered_map<std::uint64_t, std::vector<std::size_t>> waiting_for_;
  std::deque<Line> ready_;
};

}  // namespace cordon::batch
