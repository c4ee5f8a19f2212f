#include "runner/client/batch/pattern.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <boost/algorithm/string/predicate.hpp>

#include "base/text.hpp"

namespace cordon::batch {
namespace {

using Part = Pattern::Part;

constexpr auto part_suffixes = std::to_array<std::pair<std::string_view, Part>>({
    {"", Part::whole},
    {"/.", Part::base_no_extension},
    {"//", Part::folder},
    {"/", Part::base},
    {".", Part::no_extension},
});

std::string_view base_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view without_extension(std::string_view path) {
  const auto last = path.find_last_of("./");
  return last != std::string_view::npos && path[last] == '.' ? path.substr(0, last) : path;
}

std::string_view folder_of(std::string_view path) {
  const auto without_last_slashes = [](std::string_view text) {
    while (text.size() > 1 && text.ends_with('/')) text.remove_suffix(1);
    return text;
  };
  path = without_last_slashes(path);
  return path.contains('/') ? without_last_slashes(path.substr(0, path.rfind('/') + 1)) : ".";
}

std::string_view part_of(std::string_view value, Part part) {
  if (part == Part::folder) return folder_of(value);
  if (part == Part::base || part == Part::base_no_extension) value = base_of(value);
  return part == Part::no_extension || part == Part::base_no_extension ? without_extension(value) : value;
}

std::optional<std::size_t> find_column(std::string_view name, std::span<const std::string> columns) {
  if (columns.empty()) return name.empty() || name == "1" ? std::optional<std::size_t>(0) : std::nullopt;
  if (name.empty()) return std::nullopt;
  const bool is_exact = std::ranges::find(columns, name) != columns.end();
  const auto matches = [&](const std::string& each) { return is_exact ? each == name : boost::iequals(each, name); };
  const auto count = std::ranges::count_if(columns, matches);
  if (count > 1) throw error(Code::invalid, "{} columns are named {}; use a number, like {{1}}", count, quoted(name));
  if (count == 1) return std::ranges::find_if(columns, matches) - columns.begin();
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (name == std::to_string(i + 1)) return i;
  }
  return std::nullopt;
}

// A misspelt column must not reach every job as text. Programs' own braces mostly hold more than words
// and the header's own punctuation.
void refuse_if_meant_as_column(std::string_view inside, std::span<const std::string> columns) {
  const auto name = inside.substr(0, inside.find_last_not_of("./") + 1);
  const auto is_wordy = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter >= 0x80 || letter == '_' || letter == '-' || letter == ' ' ||
           std::ranges::any_of(columns, [&](const auto& column) { return column.contains(char(letter)); });
  };
  if (name.starts_with(' ') || !std::ranges::all_of(name, is_wordy)) return;
  std::string known;
  for (const auto& column : columns) known.append(known.empty() ? "" : ", ").append(quoted(column));
  throw error(Code::invalid,
              "{{{}}} names no column; the first row has {}. To keep braces as text, put a space after {{", inside,
              known);
}

}  // namespace

Pattern::Pattern(std::string_view text, std::span<const std::string> columns) {
  const auto read = [&](std::string_view inside) -> std::optional<Placeholder> {
    if (inside == "#") return Placeholder{.part = Part::number};
    if (inside == "%" && std::ranges::count(columns, inside) == 0) {
      throw Error(Code::invalid, "{%}, GNU parallel's slot number, does not exist here; {#} is the item's number");
    }
    for (const auto& [suffix, part] : part_suffixes) {
      if (!inside.ends_with(suffix)) continue;
      const auto column = find_column(inside.substr(0, inside.size() - suffix.size()), columns);
      if (column) return Placeholder{.part = part, .column = *column};
    }
    return std::nullopt;
  };
  for (auto close = text.find('}'); close != std::string_view::npos; close = text.find('}')) {
    const auto open = text.rfind('{', close);
    const auto inside = open == std::string_view::npos ? "" : text.substr(open + 1, close - open - 1);
    const bool follows_dollar = text.substr(0, open).ends_with('$');
    // A script's ${1} is how a value gets in without being read as code.
    const bool is_text =
        open == std::string_view::npos || (follows_dollar && columns.empty() && inside.starts_with('1'));
    if (auto placeholder = is_text ? std::nullopt : read(inside)) {
      placeholder->text_before = std::exchange(text_after_, {}).append(text.substr(0, open));
      placeholders_.push_back(std::move(*placeholder));
    } else {
      if (!is_text && !follows_dollar && !columns.empty()) refuse_if_meant_as_column(inside, columns);
      text_after_ += text.substr(0, close + 1);
    }
    text.remove_prefix(close + 1);
  }
  text_after_ += text;
}

std::string Pattern::expand(const Item& item) const { return expand(item, ""); }
std::string Pattern::expand_glob(const Item& item) const { return expand(item, "*?[\\"); }

std::string Pattern::expand(const Item& item, std::string_view escaped) const {
  std::string text;
  for (const auto& each : placeholders_) {
    text += each.text_before;
    if (each.part == Part::number) {
      text += std::to_string(item.number);
      continue;
    }
    auto value = part_of(item.values.at(each.column), each.part);
    while (!escaped.empty() && value.find_first_of(escaped) != std::string_view::npos) {
      const auto special = value.find_first_of(escaped);
      text.append(value.substr(0, special)).append({'\\', value[special]});
      value.remove_prefix(special + 1);
    }
    text += value;
  }
  text += text_after_;
  return text;
}

}  // namespace cordon::batch
