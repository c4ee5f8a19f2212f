// Prints a job's log to stdout so that stdout holds the bytes of one attempt, although the job may start again.
// Printed bytes cannot be taken back: a pipe has passed them on, and other programs may be writing to the same file.
// So a later attempt is printed only from where it goes beyond them, and only if it began with the very same bytes.
#pragma once

#include <string>
#include <string_view>

namespace cordon::client {

class AttemptPrinter {
 public:
  void print(std::string_view bytes);
  void begin_attempt() { attempt_ = {}; }
  // Whether stdout holds exactly what the latest attempt has written.
  [[nodiscard]] bool matches() const { return attempt_.size == printed_size_ && attempt_.value() == printed_value_; }

 private:
  // The value does not depend on how the bytes are cut into pieces. SHA-256 would slow a large log down.
  struct Checksum {
    void add(std::string_view bytes);
    [[nodiscard]] std::size_t value() const { return with(block); }
    [[nodiscard]] std::size_t with(std::string_view next) const {
      return of_blocks * 31 + std::hash<std::string_view>()(next);
    }

    std::size_t size = 0;
    std::size_t of_blocks = 0;
    std::string block;
  };

  Checksum attempt_;
  std::size_t printed_size_ = 0;
  std::size_t printed_value_ = attempt_.value();
};

}  // namespace cordon::client
