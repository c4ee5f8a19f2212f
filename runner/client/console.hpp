// The program's stdout and stderr, and a status line that keeps out of their way. Any thread may call these.
#pragma once

#include <exception>
#include <span>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace cordon::console {

// The reader of stdout has gone, as after `| head`.
struct Closed : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "stdout is closed"; }
};

// Writes to stdout are buffered. They throw Closed, an Error if the write fails, or client::Stopped if a signal
// interrupts it.
void out(std::string_view bytes);
void out_line(std::string_view text);
void flush();

// Writes to stderr flush stdout first, to keep the order.
void err(std::string_view bytes);
// "PROGRAM: TEXT" on a line of its own, made printable. It reports no failure.
void notice(std::string_view text);

template <class First, class... Rest>
void notice(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest) {
  notice(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...));
}

// Replaces the status line on stderr, which must be a terminal. Other output erases it.
void status_line(std::string_view text);
// The columns of a terminal, or 0 for anything else.
std::size_t width(int fd);

// Words as a shell would read them back, and printable.
std::string shell_word(std::string_view word);
std::string shell_words(std::span<const std::string> words);
// "1 job", "2 jobs".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace cordon::console
