#include "runner/cli/tools/dashboard.hpp"

#include <algorithm>
#include <cmath>
#include <cwchar>
#include <ranges>

#include <boost/nowide/convert.hpp>

#include "base/text.hpp"
#include "runner/cli/table.hpp"

namespace cordon::tools {
namespace {

using cli::cell;

constexpr std::size_t longest_history = 1000;
// A tenant is marked from this share of a quota on.
constexpr double nearly_full = 0.9;

std::wstring wide(std::string_view text) {
  auto letters = boost::nowide::widen(printable(text));
  std::ranges::replace_if(letters, [](wchar_t letter) { return ::wcwidth(letter) < 0; }, L'\uFFFD');
  return letters;
}

std::size_t columns_of(std::wstring_view text) {
  return static_cast<std::size_t>(::wcswidth(text.data(), text.size()));
}

// The text cut or padded to exactly that width.
std::wstring fitted(std::wstring text, std::size_t columns) {
  if (columns == 0) return {};
  if (columns_of(text) > columns) {
    text.resize(std::min(text.size(), columns - 1));
    while (columns_of(text) >= columns) text.pop_back();
    text += L'…';
  }
  return text.append(columns - columns_of(text), L' ');
}

double figure_of(const json::object& object, std::string_view field) { return object.at(field).to_number<double>(); }

struct Column {
  std::string_view title;
  std::string_view field;
  // The field that holds the column's quota, if there is one.
  std::string_view quota;
  // Whether the column holds names or messages, which are cut where room is short. Figures never are.
  bool is_text = false;
};

struct Panel {
  std::string_view field;
  std::vector<Column> columns;
};

std::vector<Panel> panels() {
  const Column tenant{.title = "TENANT", .field = "tenant", .is_text = true};
  const Column cause{.title = "CAUSE", .field = "message", .is_text = true};
  return {{"workers",
           {{"WORKER", "slot"},
            {"POOL", "pool", "", true},
            {"STATE", "state"},
            {"JOB", "job"},
            {"TIME", "run_ms"},
            tenant}},
          {"tenants",
           {{"TENANT", "name", "", true},
            {"QUEUED", "queued", "max_queued"},
            {"RUNNING", "running", "max_running"},
            {"MEMORY", "memory_bytes", "max_memory_bytes"},
            {"STORAGE", "storage_bytes", "max_storage_bytes"},
            {"CPU", "cpu_used_ms", "cpu_budget_ms"}}},
          {"paused_plugins", {{"PAUSED PLUGIN", "plugin", "", true}, tenant, {"NEXT TRY", "retry_in_ms"}, cause}},
          {"recent_failures", {{"FAILED", "id"}, {"AT", "finished_at"}, tenant, {"REASON", "reason"}, cause}}};
}

bool needs_attention(const json::object& row, const Panel& panel) {
  return cell(row, "state") == "down" || std::ranges::any_of(panel.columns, [&](const Column& column) {
           return cell(row, column.quota) != "-" &&
                  figure_of(row, column.field) >= nearly_full * figure_of(row, column.quota);
         });
}

std::wstring cell_text(const json::object& row, const Column& column) {
  auto text = cell(row, column.field);
  // The time of day is enough.
  if (column.field.ends_with("_at")) text.erase(0, text.find(' ') + 1);
  const auto quota = cell(row, column.quota);
  return wide(quota == "-" ? text : text + "/" + quota);
}

// Takes from the widest text until the row fits.
void narrow(std::vector<std::size_t>& widths, const Panel& panel, std::size_t room) {
  std::size_t used = 2 * (widths.size() - 1);
  for (const auto width : widths) used += width;
  // The last column is cut last, since it says the most.
  const auto spare = [&](std::size_t i) {
    const bool can_shrink = panel.columns[i].is_text && widths[i] > panel.columns[i].title.size();
    return can_shrink ? widths[i] * (i + 1 == widths.size() ? 1 : 3) : 0;
  };
  for (; used > room; --used) {
    const auto widest = std::ranges::max(std::views::iota(std::size_t{0}, widths.size()), {}, spare);
    if (spare(widest) == 0) return;
    --widths[widest];
  }
}

// A heading and at most `size.rows` lines.
void add_panel(std::vector<Line>& lines, const Panel& panel, const json::array& rows, ScreenSize size) {
  const auto shown = rows.size() > size.rows && size.rows > 1 ? size.rows - 1 : std::min(rows.size(), size.rows);
  std::vector<std::vector<std::wstring>> cells(shown + 1);
  std::vector<std::size_t> widths;
  for (const auto& column : panel.columns) {
    cells[0].push_back(wide(column.title));
    widths.push_back(column.title.size());
    for (std::size_t i = 0; i < shown; ++i) {
      const auto& text = cells[i + 1].emplace_back(cell_text(rows[i].as_object(), column));
      widths.back() = std::max(widths.back(), columns_of(text));
    }
  }
  narrow(widths, panel, size.columns);
  for (std::size_t i = 0; i <= shown; ++i) {
    Line& line = lines.emplace_back(Line{.style = Style::heading});
    if (i > 0) line.style = needs_attention(rows[i - 1].as_object(), panel) ? Style::warning : Style::plain;
    for (std::size_t at = 0; at < widths.size(); ++at)
      line.text += (at > 0 ? L"  " : L"") + fitted(cells[i][at], widths[at]);
  }
  if (shown < rows.size() && shown < size.rows)
    lines.push_back({wide(fmt::format("and {} more", rows.size() - shown))});
}

// Gives each panel a row in turn, so that a long one cannot push out the others.
std::vector<std::size_t> share_rows(const std::vector<std::size_t>& wanted, std::size_t room) {
  // A blank line and a heading.
  constexpr std::size_t frame = 2;
  std::vector<std::size_t> given(wanted.size());
  for (std::size_t before = 0; std::exchange(before, room) != room;) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const auto cost = given[i] == 0 ? frame + 1 : 1;
      if (given[i] == wanted[i] || cost > room) continue;
      ++given[i];
      room -= cost;
    }
  }
  return given;
}

}  // namespace

void Dashboard::update(json::object status) {
  const auto growth = [&](std::string_view field) { return figure_of(status, field) - figure_of(status_, field); };
  // A supervisor counts from its own start.
  const bool goes_on = !status_.empty() && outage_.empty() && growth("uptime_ms") > 0 && growth("finished_total") >= 0;
  const auto amount = [&](std::string_view field) { return goes_on ? growth(field) : figure_of(status, field); };
  remember({1000 * amount("finished_total") / std::max(amount("uptime_ms"), 1.0), figure_of(status, "queued")});
  status_ = std::move(status);
  outage_.clear();
}

void Dashboard::lose_contact(std::string cause) {
  outage_ = std::move(cause);
  remember({.answered = false});
}

void Dashboard::remember(Sample sample) {
  history_.push_back(sample);
  if (history_.size() > longest_history) history_.pop_front();
}

Line Dashboard::title() const {
  if (!outage_.empty()) return {wide("No contact: " + outage_), Style::warning};
  Line line{wide(fmt::format("Cordon {}, up {}", cell(status_, "version"),
                             to_string(Duration(status_.at("uptime_ms").to_number<std::int64_t>() / 1000 * 1s))))};
  for (const auto& [field, mode] : {std::pair("paused", L", paused"), std::pair("draining", L", draining"),
                                    std::pair("shutting_down", L", shutting down")}) {
    if (status_.at(field).as_bool()) line = {line.text + mode, Style::warning};
  }
  return line;
}

Line Dashboard::chart(std::string_view label, double Sample::* figure, std::size_t columns) const {
  constexpr std::wstring_view bars = L"▁▂▃▄▅▆▇█";
  constexpr std::size_t caption_width = 30;
  const auto count = std::min(history_.size(), columns - std::min(columns, caption_width));
  const auto shown = history_ | std::views::drop(history_.size() - count);
  double peak = 0;
  for (const auto& sample : shown) peak = std::max(peak, sample.*figure);
  const auto rounded = [](double value) {
    return fmt::format("{:.{}f}", value, value < 10 && value != std::floor(value) ? 1 : 0);
  };
  const auto now = history_.back().answered ? rounded(history_.back().*figure) : "-";
  auto text = fitted(wide(fmt::format("{:8}{:8}peak {}", label, now, rounded(peak))), caption_width);
  for (const auto& sample : shown) {
    const double height = peak > 0 ? std::ceil(sample.*figure / peak * (bars.size() - 1)) : 0;
    text += sample.answered ? bars.at(static_cast<std::size_t>(height)) : L' ';
  }
  return {text};
}

std::vector<Line> Dashboard::lines(ScreenSize size) const {
  const auto count = [&](std::string_view field) { return fmt::format("{} {}", cell(status_, field), field); };
  std::vector<Line> lines{title(),
                          {wide(fmt::format("Jobs    {}, {}, {}, {}, {}", count("queued"), count("running"),
                                            count("succeeded"), count("failed"), count("cancelled")))},
                          {wide(fmt::format("Wait    {}; oldest now {}", cli::percentiles(status_, "wait_ms"),
                                            cell(status_, "oldest_wait_ms")))},
                          {wide("Run     " + cli::percentiles(status_, "run_ms"))},
                          chart("Jobs/s", &Sample::jobs_a_second, size.columns),
                          chart("Queue", &Sample::queued, size.columns)};

  const auto all = panels();
  std::vector<std::size_t> wanted;
  wanted.reserve(all.size());
  for (const auto& panel : all) wanted.push_back(status_.at(panel.field).as_array().size());
  const auto given = share_rows(wanted, size.rows - std::min(size.rows, lines.size()));
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (given[i] == 0) continue;
    lines.emplace_back();
    add_panel(lines, all[i], status_.at(all[i].field).as_array(), {size.columns, given[i]});
  }
  lines.resize(std::min(lines.size(), size.rows));
  for (auto& line : lines) line.text = fitted(std::move(line.text), size.columns);
  return lines;
}

}  // namespace cordon::tools
