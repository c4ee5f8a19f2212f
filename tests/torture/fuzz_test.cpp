// The fuzz targets under blind, seeded mutation, which needs no second compiler.
#include "base/text.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"
#include "tests/torture/dice.hpp"

namespace cordon::test {
namespace {

void mutate(std::string& input, const std::string& other, Dice& dice) {
  static const std::vector<std::string> awkward{
      std::string(1, '\0'), "\xff", "\n", "\\", "\"", "{", "}", "../", "-", ".", "1e400", "99999999999999999999"};
  const auto place_in = [&](const std::string& text) {
    return static_cast<std::size_t>(dice.below(std::ssize(text) + 1));
  };
  const auto at = place_in(input);
  const auto length = static_cast<std::size_t>(dice.below(8));
  const auto choice = dice.below(4);
  if (choice == 0) input.replace(at, 1, 1, static_cast<char>(dice.below(256)));
  if (choice == 1) input.erase(at, length);
  if (choice == 2) input.insert(at, dice.pick(awkward));
  if (choice == 3) input.insert(at, other.substr(place_in(other), length));
}

}  // namespace

TEST_CASE("every parser either refuses a mutated input or keeps its properties", "[fuzz]") {
  Dice dice(0);
  for (const auto& target : fuzz_targets()) {
    CAPTURE(target.name);
    for (const auto& seed : target.seeds) REQUIRE_NOTHROW(target.parse(seed));
    auto accepted = target.seeds;
    int refused = 0;
    for (int round = 0; round < 2000; ++round) {
      std::string input = dice.pick(accepted);
      for (auto changes = dice.below(3); changes >= 0; --changes) mutate(input, dice.pick(accepted), dice);
      try {
        target.accepts(input) ? accepted.push_back(input) : void(++refused);
      } catch (const std::exception& fault) {
        FAIL(fault.what() << ": " << printable(input));
      }
    }
    CHECK(refused > 0);
  }
}

}  // namespace cordon::test
