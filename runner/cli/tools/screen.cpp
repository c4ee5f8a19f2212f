#include "runner/cli/tools/screen.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/error.hpp"

#define NCURSES_NOMACROS
#include <curses.h>

namespace cordon::tools {
namespace {

constexpr short warning_colours = 1;

attr_t attributes(Style style) {
  if (style == Style::heading) return A_REVERSE;
  return style == Style::warning ? A_BOLD | COLOR_PAIR(warning_colours) : A_NORMAL;
}

}  // namespace

Screen::Screen() : terminal_(::newterm(nullptr, stdout, stdin)) {
  if (terminal_ == nullptr) throw Error(Code::usage, "the terminal's type is unknown; set TERM, for example to xterm");
  ::cbreak();
  ::noecho();
  ::nodelay(stdscr, true);
  ::curs_set(0);
  ::start_color();
  ::use_default_colors();
  ::init_pair(warning_colours, COLOR_RED, -1);
}

Screen::~Screen() {
  ::endwin();
  ::delscreen(terminal_);
}

ScreenSize Screen::size() const { return {static_cast<std::size_t>(COLS), static_cast<std::size_t>(LINES)}; }

void Screen::draw(const std::vector<Line>& lines) {
  ::erase();
  int row = 0;
  for (const auto& line : lines) {
    ::attrset(static_cast<int>(attributes(line.style)));
    ::mvaddwstr(row++, 0, line.text.c_str());
  }
  ::refresh();
}

bool Screen::wait(Instant until, const client::StopFlag& stop) {
  int key = ::getch();
  if (key == ERR) {
    // SIGWINCH ends this wait too.
    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {stop.fd(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(),
           static_cast<int>(std::clamp<Duration>(until - steady_now() + 1ms, 0s, 1h) / 1ms));
    if ((watched[0].revents & POLLHUP) != 0) return false;
    key = ::getch();
  }
  stop.check();
  return key != 'q' && key != 'Q';
}

}  // namespace cordon::tools
