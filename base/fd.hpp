#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace cordon {

struct Owner {
  uid_t user = 0;
  gid_t group = 0;
};

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1);

 private:
  int number_ = -1;
};

// The functions below block, retry on EINTR and throw an Error that names the file or `what`. Descriptors are
// close-on-exec.
Fd open_file(const std::filesystem::path& path, int flags, mode_t mode = 0600);
// For a folder that someone else can write to: follows no link, and does not leave it.
Fd open_beneath(int folder, const std::filesystem::path& path, int flags);
struct stat status_of(const Fd& file);
// A path that leads this process to the open file, whatever has become of its name.
std::filesystem::path path_of(const Fd& file);
// Returns 0 at the end of the file.
std::size_t read_some(int fd, std::span<char> buffer, std::string_view what);
// Throws Code::too_large past `most` bytes.
std::string read_all(int fd, std::string_view what, std::size_t most = std::string::npos);
void write_all(int fd, std::string_view bytes, std::string_view what);
std::string read_file(const std::filesystem::path& path);
// Creates or truncates the file, and does not sync it.
void write_file(const std::filesystem::path& path, std::string_view bytes, mode_t mode = 0600);
// Makes a file's contents, or a folder's entries, durable.
void sync_path(const std::filesystem::path& path);

// Writes a long file from its start. The disk works meanwhile, so that little is left for the sync.
class LongWrite {
 public:
  void append(int fd, std::string_view bytes, std::string_view what);

 private:
  off_t written_ = 0;
  off_t sent_to_disk_ = 0;
};

}  // namespace cordon
