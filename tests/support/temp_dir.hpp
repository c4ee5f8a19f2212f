#pragma once

#include <filesystem>
#include <string_view>

namespace cordon::test {

// A folder that every user may enter, removed with its contents.
class TempDir {
 public:
  explicit TempDir(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }
  // Makes the folders above the file too.
  std::filesystem::path write(std::string_view name, std::string_view bytes, mode_t mode = 0644) const;

 private:
  std::filesystem::path path_;
};

}  // namespace cordon::test
