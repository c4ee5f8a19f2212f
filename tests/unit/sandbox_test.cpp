#include <unistd.h>

#include <optional>

#include "base/syscall_lists.hpp"
#include "base/text.hpp"
#include "sandbox/files/output_patterns.hpp"
#include "sandbox/host/uid_block.hpp"
#include "tests/support/catch.hpp"

namespace cordon::sandbox {
namespace {

bool pattern_keeps(const std::string& pattern, std::string_view path) {
  const std::vector patterns{pattern};
  OutputPatterns matcher(patterns);
  auto match = matcher.top();
  for (const auto part : split(path, '/')) matcher.confirm(match = matcher.enter(match, std::string(part)));
  CHECK(matcher.unmatched().empty() == match.whole);
  return match.whole;
}

}  // namespace

TEST_CASE("output patterns match as the shell's do", "[sandbox]") {
  CHECK(pattern_keeps("*.o", "a.o"));
  CHECK_FALSE(pattern_keeps("*.o", "sub/a.o"));
  CHECK_FALSE(pattern_keeps("*.o", ".a.o"));
  CHECK(pattern_keeps("**/*.o", "a.o"));
  CHECK(pattern_keeps("src/**/**/*.o", "src/a/b/c.o"));
  CHECK_FALSE(pattern_keeps("**/*.o", ".git/a.o"));
  CHECK(pattern_keeps("out", "out/.hidden/file"));
  CHECK(pattern_keeps("out/**", "out/a/b"));
  CHECK(pattern_keeps(".", ".hidden"));
  CHECK(pattern_keeps(R"(scan\[1\].png)", "scan[1].png"));
  CHECK_FALSE(pattern_keeps(R"(scan\[1\].png)", "scan1.png"));
}

TEST_CASE("a block of UIDs has one holder at a time, and avoids accounts", "[sandbox]") {
  const auto start = static_cast<uid_t>(0x5000'0000 + ::getpid() * 128);
  std::optional<UidBlock> first(std::in_place, start, 128, 0);
  UidBlock second(start, 128, 0);
  first->grow(1);
  second.grow(1);
  CHECK(first->claims().at(0).first == start);
  CHECK(second.claims().at(0).first == start + uids_per_slot);
  CHECK_THROWS_WITH(second.grow(2), has("free of accounts and other supervisors"));
  first.reset();
  second.grow(2);
  CHECK(second.claims().at(1).first == start);
  CHECK_THROWS(UidBlock(0, 64, 0).grow(1));
}

TEST_CASE("allow_syscalls takes known calls, but none that undoes the sandbox", "[sandbox]") {
  CHECK_NOTHROW(check_extra_syscall("socket"));
  CHECK_THROWS_WITH(check_extra_syscall("sockett"), has(R"(did you mean "socket")"));
  CHECK_THROWS_WITH(check_extra_syscall("unshare"), has("never"));
}

}  // namespace cordon::sandbox
