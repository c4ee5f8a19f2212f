#include "runner/client/batch/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "runner/client/console.hpp"

namespace cordon::batch {
namespace {

std::string clock_time(double seconds) {
  const auto whole = std::llrint(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

std::string progress_line(const ProgressFigures& figures, std::size_t width) {
  const auto total = figures.total.value_or(0);
  auto text = total > 0 ? fmt::format("{}/{}", figures.done, total) : fmt::format("{} done", figures.done);
  if (figures.failed > 0) text += fmt::format(", {} failed", figures.failed);
  text += fmt::format(", {} running", figures.running);
  // Skipped jobs took no time, so they say nothing about the rest.
  if (const auto ran = figures.done - figures.skipped; ran > 0 && figures.elapsed > 0s) {
    const double rate = static_cast<double>(ran) / std::chrono::duration<double>(figures.elapsed).count();
    text += rate >= 1 ? fmt::format(", {:.{}f}/s", rate, rate < 100 ? 1 : 0) : fmt::format(", {:.1f}/min", rate * 60);
    if (total > 0) text += fmt::format(", {} left", clock_time(static_cast<double>(total - figures.done) / rate));
  }
  // The bar keeps its length while the figures change.
  constexpr std::size_t room_for_figures = 58;
  const auto length =
      static_cast<std::int64_t>(std::clamp<std::size_t>(width, room_for_figures, 98) - room_for_figures);
  if (total > 0 && length >= 10) {
    const auto filled = static_cast<std::size_t>(std::min(figures.done, total) * length / total);
    text = fmt::format("[{:.<{}}] {}", std::string(filled, '#'), length, text);
  }
  return text.substr(0, width - 1);
}

ProgressBar::ProgressBar(bool wanted) : shown_(wanted && console::width(STDERR_FILENO) > 0) {}

ProgressBar::~ProgressBar() {
  try {
    if (shown_) console::status_line("");
  } catch (const std::exception&) {
    // ignored: the terminal has gone.
  }
}

void ProgressBar::update(const Summary& summary, std::int64_t running, std::optional<std::int64_t> total) const {
  if (!shown_) return;
  const auto& counts = summary.counts();
  const ProgressFigures figures{
      counts.total() + summary.skipped(), counts[State::failed], summary.skipped(), running, total, summary.elapsed()};
  console::status_line(progress_line(figures, std::max<std::size_t>(console::width(STDERR_FILENO), 1)));
}

}  // namespace cordon::batch
