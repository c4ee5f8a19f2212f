#include "base/fd.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace cordon {

void Fd::reset(int number) {
  if (number_ >= 0) ::close(number_);
  number_ = number;
}

Fd open_file(const std::filesystem::path& path, int flags, mode_t mode) {
  Fd fd(static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, mode))));
  if (!fd) throw_errno("cannot open " + path.string());
  return fd;
}

Fd open_beneath(int folder, const std::filesystem::path& path, int flags) {
  const open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC),
                     .mode = (flags & O_CREAT) != 0 ? 0600U : 0U,
                     .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  Fd file(static_cast<int>(TEMP_FAILURE_RETRY(::syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how))));
  if (!file) throw_errno("cannot open " + path.string());
  return file;
}

struct stat status_of(const Fd& file) {
  struct stat status{};
  checked(::fstat(file.get(), &status), "cannot examine an open file");
  return status;
}

std::filesystem::path path_of(const Fd& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

std::size_t read_some(int fd, std::span<char> buffer, std::string_view what) {
  const auto count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
  if (count < 0) throw_errno(fmt::format("cannot read {}", what));
  return static_cast<std::size_t>(count);
}

std::string read_all(int fd, std::string_view what, std::size_t most) {
  std::string bytes;
  std::array<char, 16384> buffer;
  while (const auto count = read_some(fd, buffer, what)) {
    if (bytes.append(buffer.data(), count).size() > most)
      throw error(Code::too_large, "{} has more than {} bytes", what, most);
  }
  return bytes;
}

void write_all(int fd, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) {
    const auto count = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (count < 0) throw_errno(fmt::format("cannot write {}", what));
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

std::string read_file(const std::filesystem::path& path) {
  return read_all(open_file(path, O_RDONLY).get(), path.native());
}

void write_file(const std::filesystem::path& path, std::string_view bytes, mode_t mode) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, mode).get(), bytes, path.native());
}

void LongWrite::append(int fd, std::string_view bytes, std::string_view what) {
  constexpr off_t step = 8 << 20;
  write_all(fd, bytes, what);
  written_ += std::ssize(bytes);
  if (written_ - sent_to_disk_ < step) return;
  ::sync_file_range(fd, sent_to_disk_, written_ - sent_to_disk_, SYNC_FILE_RANGE_WRITE);
  sent_to_disk_ = written_;
}

void sync_path(const std::filesystem::path& path) {
  const Fd fd = open_file(path, O_RDONLY);
  if (::fsync(fd.get()) < 0) throw_errno("cannot sync " + path.string());
}

}  // namespace cordon
