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
  // Throws for what looks like a column and is none. Other braces are text.
  explicit Pattern(std::string_view text, std::span<const std::string> columns = {});

  [[nodiscard]] bool is_constant() const { return placeholders_.empty(); }
  [[nodiscard]] std::string expand(const Item& item) const;
  // For a glob: the values match only themselves.
  [[nodiscard]] std::string expand_glob(const Item& item) const;

  enum class Part { whole, no_extension, base, folder, base_no_extension, number };

 private:
  struct Placeholder {
    std::string text_before;
    Part part = Part::whole;
    std::size_t column = 0;
  };

  [[nodiscard]] std::string expand(const Item& item, std::string_view escaped) const;

  std::vector<Placeholder> placeholders_;
  std::string text_after_;
};

}  // namespace cordon::batch
