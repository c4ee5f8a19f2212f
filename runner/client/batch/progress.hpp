// A progress bar on stderr, if that is a terminal.
#pragma once

#include <optional>
#include <string>

#include "runner/client/batch/summary.hpp"

namespace cordon::batch {

struct ProgressFigures {
  // `done` includes the failed and the skipped jobs.
  std::int64_t done = 0;
  std::int64_t failed = 0;
  std::int64_t skipped = 0;
  std::int64_t running = 0;
  std::optional<std::int64_t> total;
  Duration elapsed{};
};

// The line is narrower than `width`.
std::string progress_line(const ProgressFigures& figures, std::size_t width);

class ProgressBar {
 public:
  explicit ProgressBar(bool wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  [[nodiscard]] bool is_shown() const { return shown_; }
  void update(const Summary& summary, std::int64_t running, std::optional<std::int64_t> total) const;

 private:
  bool shown_;
};

}  // namespace cordon::batch
