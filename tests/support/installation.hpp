// A copy of the built programs, which a test may change as an upgrade would.
#pragma once

#include "tests/support/process.hpp"
#include "tests/support/temp_dir.hpp"

namespace cordon::test {

class Installation {
 public:
  Installation() {
    // Only Cordon's files, since the prefix may be /usr.
    for (const auto* part : {"bin/cordon", "bin/cordond", "lib/cordon", "libexec/cordon"}) {
      std::filesystem::create_directories((prefix_ / part).parent_path());
      std::filesystem::copy(original_ / part, prefix_ / part, std::filesystem::copy_options::recursive);
    }
  }

  [[nodiscard]] std::filesystem::path cordond() const { return prefix_ / "bin/cordond"; }
  // Puts a new file in the program's place: that one, or else the build's.
  void replace(std::string_view name, const std::filesystem::path& with = {}) const {
    std::filesystem::copy_file(with.empty() ? original_ / name : with, prefix_ / "new");
    std::filesystem::rename(prefix_ / "new", prefix_ / name);
  }

 private:
  std::filesystem::path original_ = program("cordond").parent_path().parent_path();
  // /tmp may be mounted noexec.
  TempDir prefix_{"/var/tmp"};
};

}  // namespace cordon::test
