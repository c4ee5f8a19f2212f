// The values that a batch puts into its command: lines, numbers, or the rows of a table.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runner/client/batch/line_reader.hpp"

namespace cordon::batch {

struct Item {
  // One value, or one for each column.
  std::vector<std::string> values;
  // The item's number, from 1.
  std::size_t number = 0;
  // The number that ItemSource::place() takes.
  std::size_t line = 0;
};

class ItemSource {
 public:
  virtual ~ItemSource() = default;

  // Fills in the values and the line. False at the end.
  virtual bool next(Item& item) = 0;
  [[nodiscard]] virtual std::string place(std::size_t line) const = 0;
  [[nodiscard]] virtual bool can_rewind() const = 0;
  virtual void rewind() = 0;
  // Empty unless the source is a table.
  [[nodiscard]] virtual std::span<const std::string> columns() const { return {}; }
  // An error that says so, if the first row of a table looks like a title above the real header.
  [[nodiscard]] virtual std::optional<Error> suspected_title() const { return std::nullopt; }
};

std::unique_ptr<ItemSource> line_items(LineReader lines);
// "1-500", "1,4,10-20", "0-100:5". Leading zeros give the width: "001-100".
std::unique_ptr<ItemSource> array_items(std::string_view ranges);
// The first row names the columns and, unless `separator` is given, shows which one the file uses.
std::unique_ptr<ItemSource> csv_items(LineReader lines, std::optional<char> separator = {});

}  // namespace cordon::batch
