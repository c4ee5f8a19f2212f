// Text with GNU parallel's placeholders: {} {.} {/} {//} {/.} {#}. A column's name or number may stand first in the
// braces: {file} {file/.} {2}; without columns, the item is column 1.
// A value is put in as it is, and never searched for placeholders.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runner/client/batch/items.hpp"

namespace cordon::batch {

class Pattern {
 public:
  enum class Part { whole, no_extension, base, folder, base_no_extension, number };
  struct Placeholder {
    std::string text_before;
    // The placeholder as it was written.
    std::string text;
    Part part = Part::whole;
    std::size_t column = 0;
    bool names_column = false;

    [[nodiscard]] std::string value(const Item& item) const;
  };

  // Throws for what looks like a placeholder and is none. Other braces are text.
  explicit Pattern(std::string_view text, std::span<const std::string> columns = {});

  [[nodiscard]] std::span<const Placeholder> placeholders() const { return placeholders_; }
  [[nodiscard]] bool is_constant() const { return placeholders_.empty(); }
  // Whether the pattern is a whole item or cell, and nothing else.
  [[nodiscard]] bool is_one_value() const;
  [[nodiscard]] std::string expand(const Item& item) const;
  // For a glob: the values match only themselves.
  [[nodiscard]] std::string expand_glob(const Item& item) const;

 private:
  std::vector<Placeholder> placeholders_;
  std::string text_after_;
};

}  // namespace cordon::batch
