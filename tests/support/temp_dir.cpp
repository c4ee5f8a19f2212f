#include "tests/support/temp_dir.hpp"

#include <sys/stat.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace cordon::test {

TempDir::TempDir(const std::filesystem::path& parent) {
  std::string name = parent / "cordon-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw_errno("mkdtemp");
  path_ = name;
  checked(::chmod(name.c_str(), 0755), "chmod");
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TempDir::write(std::string_view name, std::string_view bytes, mode_t mode) const {
  auto file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  write_file(file, bytes, mode);
  return file;
}

}  // namespace cordon::test
