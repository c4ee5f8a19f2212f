#include "runner/client/local_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "base/content.hpp"
#include "base/digest.hpp"
#include "runner/client/console.hpp"

namespace cordon::client {
namespace {

constexpr std::size_t read_size = 256 * 1024;

// Copies a pipe to a temporary file. Gives no descriptor if the pipe is empty.
Fd spool(int fd, std::string_view name, const StopFlag* stop) {
  if (!await_ready(fd, POLLIN, stop, 3s) && ::isatty(STDERR_FILENO) != 0) {
    console::notice("the job starts when {} has ended; `cordon run -n` does not read it", name);
  }
  // The buffer takes as much as a pipe holds. On the stack, each of its pages would be touched even for no input.
  constexpr std::size_t size = 65536;
  const auto memory = std::make_unique_for_overwrite<char[]>(size);
  const std::span buffer(memory.get(), size);
  Fd copy;
  for (;;) {
    await_ready(fd, POLLIN, stop);
    const auto count = read_some(fd, buffer, name);
    if (count == 0) return copy;
    if (!copy) copy = temporary_file();
    write_all(copy.get(), {buffer.data(), count}, fmt::format("a temporary copy of {} (see TMPDIR)", name));
  }
}

}  // namespace

void refuse_unreadable(std::string_view path, int number) {
  throw error(number == EACCES ? Code::forbidden : Code::not_found, "cannot read {}: {}", quoted(path),
              std::generic_category().message(number));
}

bool has_true_size(const struct stat& status) {
  return S_ISREG(status.st_mode) && (status.st_blocks > 0 || status.st_size > ::getpagesize());
}

Fd temporary_file() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  auto path = folder + "/cordon-XXXXXX";
  Fd file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw_errno(fmt::format("cannot make a temporary file in {} (see TMPDIR)", folder));
  ::unlink(path.c_str());
  return file;
}

LocalFile::LocalFile(std::string path, const struct stat& status)
    : path_(std::move(path)), status_{status.st_dev, status.st_ino, status.st_size, status.st_mtim} {}

std::shared_ptr<LocalFile> LocalFile::from_descriptor(int fd, std::string name, const StopFlag* stop) {
  struct stat status{};
  checked(::fstat(fd, &status), "fstat");
  if (S_ISDIR(status.st_mode)) refuse_unreadable(name, EISDIR);
  const bool in_place = has_true_size(status);
  Fd held = in_place ? Fd(checked(::fcntl(fd, F_DUPFD_CLOEXEC, 0), "dup")) : spool(fd, name, stop);
  if (!held) return nullptr;
  status = status_of(held);
  auto file = std::make_shared<LocalFile>(std::move(name), status);
  if (in_place) {
    file->offset_ = {std::min(::lseek(fd, 0, SEEK_CUR), status.st_size)};
    ::lseek(fd, 0, SEEK_END);
  }
  file->held_ = std::move(held);
  return file;
}

std::string LocalFile::version() const {
  return fmt::format("{:x}:{:x}:{:x}:{:x}.{:x}", status_.st_dev, status_.st_ino, status_.st_size,
                     status_.st_mtim.tv_sec, status_.st_mtim.tv_nsec);
}

void LocalFile::refuse_changed() const {
  throw error(Code::invalid, "{} changed while it was read; try again when nothing writes to it", quoted(path_));
}

void LocalFile::check_readable() const {
  if (!held_ && ::access(path_.c_str(), R_OK) < 0) refuse_unreadable(path_);
}

void LocalFile::read_with(const std::function<void(FileRange)>& use) const {
  // O_NONBLOCK, in case a FIFO has taken its place.
  const Fd opened(held_ ? -1 : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!held_ && !opened) refuse_unreadable(path_);
  const int fd = held_ ? held_.get() : opened.get();
  const auto check_unchanged = [&] {
    struct stat now{};
    checked(::fstat(fd, &now), "fstat");
    if (LocalFile({}, now).version() != version()) refuse_changed();
  };
  try {
    use({fd, offset_, size()});
  } catch (const Error&) {
    check_unchanged();
    throw;
  }
  check_unchanged();
}

void LocalFile::read_pieces(const Sink& sink) const {
  read_with([&](FileRange file) {
    // One byte more than the file's size, to notice a file that is longer than it claims.
    const auto capacity = std::min(read_size, file.size.size() + 1);
    const auto buffer = std::make_unique_for_overwrite<char[]>(capacity);
    for (Bytes done;;) {
      if (caught_signal() != 0) throw Stopped();
      const auto count = TEMP_FAILURE_RETRY(::pread(file.fd, buffer.get(), capacity, (file.offset + done).count));
      if (count < 0) refuse_unreadable(path_);
      done += Bytes{count};
      if (done > file.size || (count == 0 && done < file.size)) refuse_changed();
      sink({buffer.get(), static_cast<std::size_t>(count)});
      if (done == file.size) return;
    }
  });
}

std::string LocalFile::read_whole() const {
  std::string bytes;
  read_pieces([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

void LocalFile::identify() {
  if (!id_.empty()) return;
  Sha256 hash;
  read_pieces([&](std::string_view piece) { hash.update(piece); });
  id_ = to_hex(hash.finish());
}

void LocalFile::set_id(std::string_view id) {
  if (id_.empty()) id_ = id;
  if (id_ != id) refuse_changed();
}

}  // namespace cordon::client
