// Seeded chance, and the size of a run. Both come from the environment, so that one test serves CI and `./dev torture`.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>

#include "base/units.hpp"

namespace cordon::test {

inline std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? parse_integer(text) : otherwise;
}

class Dice {
 public:
  // Each stream of one seed is independent of the others.
  explicit Dice(std::int64_t stream)
      : engine_(static_cast<std::uint64_t>(setting("CORDON_TORTURE_SEED", 1) * 1'000'003 + stream)) {}

  // From 0 to count - 1.
  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(engine_() % static_cast<unsigned>(count)); }
  bool one_in(std::int64_t count) { return below(count) == 0; }
  Duration up_to(Duration longest) { return Duration(below(longest.count())); }

  template <class List>
  auto& pick(List& list) {
    return *std::next(list.begin(), below(std::ssize(list)));
  }

 private:
  std::mt19937_64 engine_;
};

// The text over and over, so that a checker can know a file without keeping it.
inline std::string repeated(const std::string& text, Bytes size) {
  std::string bytes = text;
  while (size_of(bytes) < size) bytes += bytes;
  return bytes.substr(0, size.size());
}

}  // namespace cordon::test
