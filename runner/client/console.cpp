#include "runner/client/console.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/client/stop_flag.hpp"

namespace cordon::console {
namespace {

constexpr std::size_t buffer_size = 64 * 1024;
constexpr std::string_view erase_line = "\r\x1b[K";

struct Streams {
  std::mutex mutex;
  std::string pending;
  bool status_shown = false;
  bool stdout_mid_line = false;
  bool stderr_mid_line = false;

  static void write(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
      const auto count = ::write(fd, bytes.data(), bytes.size());
      if (count >= 0) {
        bytes.remove_prefix(static_cast<std::size_t>(count));
      } else if (errno == EAGAIN) {
        client::await_ready(fd, POLLOUT, nullptr);
      } else if (errno == EPIPE) {
        throw Closed();
      } else if (errno != EINTR) {
        throw_errno(fd == STDOUT_FILENO ? "cannot write to stdout" : "cannot write to stderr");
      }
      if (!bytes.empty() && client::caught_signal() != 0) throw client::Stopped();
    }
  }

  void emit(int fd, std::string_view bytes) {
    if (bytes.empty()) return;
    if (std::exchange(status_shown, false)) write(STDERR_FILENO, erase_line);
    (fd == STDOUT_FILENO ? stdout_mid_line : stderr_mid_line) = !bytes.ends_with('\n');
    write(fd, bytes);
  }

  void flush() { emit(STDOUT_FILENO, std::exchange(pending, {})); }
  [[nodiscard]] bool mid_line() const { return stderr_mid_line || (stdout_mid_line && ::isatty(STDOUT_FILENO) != 0); }
};

Streams streams;

}  // namespace

void out(std::string_view bytes) {
  const std::lock_guard lock(streams.mutex);
  if (streams.pending.size() + bytes.size() < buffer_size) {
    streams.pending += bytes;
    return;
  }
  streams.flush();
  streams.emit(STDOUT_FILENO, bytes);
}

void out_line(std::string_view text) {
  out(text);
  out("\n");
}

void flush() {
  const std::lock_guard lock(streams.mutex);
  streams.flush();
}

void err(std::string_view bytes) {
  const std::lock_guard lock(streams.mutex);
  streams.flush();
  streams.emit(STDERR_FILENO, bytes);
}

void notice(std::string_view text) {
  const std::lock_guard lock(streams.mutex);
  const auto before = streams.pending;
  try {
    streams.flush();
  } catch (const std::exception&) {
    // The next flush meets the failure again, and reports it.
    streams.pending = before;
  }
  try {
    streams.emit(STDERR_FILENO, fmt::format("{}{}: {}\n", streams.mid_line() ? "\n" : "", program_invocation_short_name,
                                            printable(text)));
    streams.stdout_mid_line = false;
  } catch (const std::exception&) {
    // ignored: there is nowhere left to say it.
  }
}

void status_line(std::string_view text) {
  const std::lock_guard lock(streams.mutex);
  streams.flush();
  if (text.empty() && !streams.status_shown) return;
  // The status line would overwrite a job's unfinished line.
  if (streams.mid_line()) streams.emit(STDERR_FILENO, "\n");
  streams.stdout_mid_line = false;
  Streams::write(STDERR_FILENO, fmt::format("{}{}", erase_line, text));
  streams.status_shown = !text.empty();
}

std::size_t width(int fd) {
  winsize size{};
  if (::ioctl(fd, TIOCGWINSZ, &size) < 0) return 0;
  return size.ws_col != 0 ? size.ws_col : 80;
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter >= 0x80 || std::string_view("%+,-./:=@_").contains(char(letter));
  };
  const bool has_controls = printable(word) != word;
  if (!word.empty() && !has_controls && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string inside;
  for (const char letter : word) {
    if (letter == '\'') {
      inside += has_controls ? R"(\')" : R"('\'')";
    } else {
      inside.append(letter == '\\' && has_controls ? 2 : 1, letter);
    }
  }
  return fmt::format("{}'{}'", has_controls ? "$" : "", printable(inside));
}

std::string shell_words(std::span<const std::string> words) {
  std::string line;
  for (const auto& word : words) line.append(line.empty() ? "" : " ").append(shell_word(word));
  return line;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace cordon::console
