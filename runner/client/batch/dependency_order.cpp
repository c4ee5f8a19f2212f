#include "runner/client/batch/dependency_order.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace cordon::batch {

bool DependencyOrder::has_passed(std::string_view key) const { return passed_.get(client::fingerprint(key)) != 0; }

void DependencyOrder::mark_passed(std::string_view key) {
  const auto mark = client::fingerprint(key);
  passed_.claim(mark, 1);
  const auto waiting = waiting_for_.extract(mark);
  if (!waiting) return;
  for (const auto number : waiting.mapped()) {
    if (--held_.at(number).missing == 0) ready_.push_back(std::move(held_.extract(number).mapped().line));
  }
}

void DependencyOrder::hold(Line line) {
  const auto number = line.number;
  const auto missing = line.awaited_keys.size();
  for (const auto& key : line.awaited_keys) waiting_for_[client::fingerprint(key)].push_back(number);
  held_.emplace(number, Held{std::move(line), missing});
}

std::optional<DependencyOrder::Line> DependencyOrder::take_ready() {
  if (ready_.empty()) return std::nullopt;
  auto line = std::move(ready_.front());
  ready_.pop_front();
  return line;
}

std::optional<Error> DependencyOrder::fault() const {
  if (held_.empty()) return std::nullopt;
  std::unordered_map<std::string_view, const Line*> by_key;
  for (const auto& [number, held] : held_) by_key.emplace(held.line.key, &held.line);
  const auto awaited_by = [&](const Line* line) -> const std::string& {
    return *std::ranges::find_if(line->awaited_keys, [&](const auto& key) { return !has_passed(key); });
  };
  const auto at = [](const Line* line, Error failure) {
    failure.line = line->number;
    return failure;
  };

  // After as many steps as there are lines, the walk is inside the cycle.
  const Line* line = &held_.begin()->second.line;
  for (std::size_t step = 0; step < held_.size(); ++step) {
    const auto& key = awaited_by(line);
    if (!by_key.contains(key)) {
      return at(line, error(Code::invalid, "it comes after {}, but no job has that key", quoted(key)));
    }
    line = by_key.at(key);
  }
  constexpr int most_named = 8;
  auto cycle = quoted(line->key);
  const Line* next = line;
  for (int named = 1; named == 1 || next != line; ++named) {
    next = by_key.at(awaited_by(next));
    if (named <= most_named) cycle += " after " + (named == most_named ? "..." : quoted(next->key));
  }
  return at(line, error(Code::invalid, "these jobs form a cycle, so none can start: {}", cycle));
}

}  // namespace cordon::batch
