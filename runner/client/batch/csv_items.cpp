#include <csv.h>

#include <algorithm>

#include "base/text.hpp"
#include "runner/client/batch/items.hpp"
#include "runner/protocol/api_limits.hpp"

namespace cordon::batch {
namespace {

using Row = std::vector<std::string>;

bool all_empty(std::span<const std::string> cells) {
  return std::ranges::all_of(cells, [](const auto& cell) { return cell.empty(); });
}

class CsvParser {
 public:
  explicit CsvParser(char separator) {
    ::csv_init(&parser_, 0);
    ::csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    // Spaces around a cell that has no quotes are dropped; tabs may be separators.
    ::csv_set_space_func(&parser_, [](unsigned char letter) { return int{letter == ' '}; });
  }
  CsvParser(const CsvParser&) = delete;
  CsvParser& operator=(const CsvParser&) = delete;
  ~CsvParser() { ::csv_free(&parser_); }

  // Adds cells to the row. False while a quote is open.
  bool feed(std::string_view line, Row& row) {
    row_ = &row;
    complete_ = false;
    const auto on_cell = [](void* bytes, std::size_t size, void* self) {
      static_cast<CsvParser*>(self)->row_->emplace_back(std::string_view(static_cast<const char*>(bytes), size));
    };
    const auto on_row = [](int, void* self) { static_cast<CsvParser*>(self)->complete_ = true; };
    for (const auto text : {line, std::string_view("\n")}) {
      if (::csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this) != text.size()) {
        throw Error(Code::internal, ::csv_strerror(::csv_error(&parser_)));
      }
    }
    return complete_;
  }

 private:
  csv_parser parser_{};
  Row* row_ = nullptr;
  bool complete_ = false;
};

// libcsv takes text after a closing quote for more of an open cell, and so swallows the rows that follow. Its strict
// mode would also refuse a quote within a plain cell, as in: 5" disk.
bool has_text_after_quote(std::string_view line, char separator, bool starts_in_quotes) {
  enum class At { cell_start, plain, in_quotes, quote, past_quotes };
  auto at = starts_in_quotes ? At::in_quotes : At::cell_start;
  for (const char letter : line) {
    if (at == At::in_quotes) {
      if (letter == '"') at = At::quote;
    } else if (letter == separator) {
      at = At::cell_start;
    } else if (letter == '"' && (at == At::cell_start || at == At::quote)) {
      at = At::in_quotes;
    } else if (at == At::quote || at == At::past_quotes) {
      if (letter != ' ') return true;
      at = At::past_quotes;
    } else if (letter != ' ') {
      at = At::plain;
    }
  }
  return false;
}

// The separator that gives the header the most cells. On a tie, a comma is the likeliest to be part of a name.
char separator_of(std::string_view header) {
  const auto cells = [&](char separator) {
    Row row;
    CsvParser(separator).feed(header, row);
    return row.size();
  };
  const char best = std::ranges::max(std::string_view("\t;,|"), {}, cells);
  return cells(best) > 1 ? best : ',';
}

class CsvItems final : public ItemSource {
 public:
  CsvItems(LineReader lines, std::optional<char> separator) : lines_(std::move(lines)), separator_(separator) {
    read_header();
  }

  bool next(Item& item) override {
    do {
      const auto first = lines_.next_filled();
      if (!first) return false;
      item.line = lines_.line();
      read_row(*first, item.values);
    } while (all_empty(item.values));
    const std::span cells(item.values);
    if (cells.size() < columns_.size() || !all_empty(cells.subspan(columns_.size()))) {
      throw error(Code::invalid, "{}: the row has {} cells, and the header {}; a cell that holds {} needs quotes",
                  place(item.line), cells.size(), columns_.size(), quoted(std::string(1, *separator_)));
    }
    // Joined files repeat the header, which would run as a job.
    if (columns_.size() > 1 && std::ranges::equal(cells.first(columns_.size()), columns_)) {
      throw error(Code::invalid, "{}: the row repeats the header; remove it", place(item.line));
    }
    return true;
  }
  [[nodiscard]] std::string place(std::size_t line) const override { return lines_.place(line); }
  [[nodiscard]] bool can_rewind() const override { return lines_.can_rewind(); }
  void rewind() override {
    lines_.rewind();
    read_header();
  }
  [[nodiscard]] std::span<const std::string> columns() const override { return columns_; }

 private:
  void read_header() {
    columns_.clear();
    while (all_empty(columns_)) {
      const auto first = lines_.next_filled();
      if (!first) throw error(Code::invalid, "{}: there is no header that names the columns", place(1));
      // Excel's way to name the separator.
      if (first->starts_with("sep=") && first->size() == 5) {
        separator_ = first->back();
        continue;
      }
      if (!separator_) separator_ = separator_of(*first);
      parser_.emplace(*separator_);
      read_row(*first, columns_);
    }
    while (columns_.back().empty()) columns_.pop_back();
  }

  void read_row(std::string_view first, Row& row) {
    const auto start = lines_.line();
    row.clear();
    Bytes size;
    for (std::optional text = first;;) {
      if (has_text_after_quote(*text, *separator_, lines_.line() != start)) {
        throw error(Code::invalid,
                    "{}: text follows a closing quote{}; quote the whole cell, and double the quotes in it",
                    place(lines_.line()), lines_.line() == start ? "" : fmt::format(" in the row from line {}", start));
      }
      if (parser_->feed(*text, row)) return;
      size += size_of(*text) + Bytes{1};
      text = lines_.next();
      if (!text || size > max_job_size) throw error(Code::invalid, "{}: a quote is never closed", place(start));
    }
  }

  LineReader lines_;
  std::optional<char> separator_;
  std::optional<CsvParser> parser_;
  Row columns_;
};

}  // namespace

std::unique_ptr<ItemSource> csv_items(LineReader lines, std::optional<char> separator) {
  return std::make_unique<CsvItems>(std::move(lines), separator);
}

}  // namespace cordon::batch
