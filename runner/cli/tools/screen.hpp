// The whole terminal, through ncurses. The locale must be a UTF-8 one.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runner/client/stop_flag.hpp"

struct screen;

namespace cordon::tools {

enum class Style { plain, heading, warning };

struct Line {
  std::wstring text;
  Style style = Style::plain;
};

struct ScreenSize {
  std::size_t columns = 0;
  std::size_t rows = 0;
};

class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  [[nodiscard]] ScreenSize size() const;
  void draw(const std::vector<Line>& lines);
  // Returns after a key, a change of size, or that time. False if the user has quit. Throws Stopped.
  bool wait(Instant until, const client::StopFlag& stop);

 private:
  screen* terminal_;
};

}  // namespace cordon::tools
