#include "runner/client/attempt_printer.hpp"

#include "runner/client/console.hpp"

namespace cordon::client {

void AttemptPrinter::Checksum::add(std::string_view bytes) {
  constexpr std::size_t block_size = 4096;
  size += bytes.size();
  while (!bytes.empty()) {
    const auto part = bytes.substr(0, block_size - block.size());
    bytes.remove_prefix(part.size());
    // A whole block is hashed where it lies.
    if (part.size() < block_size && block.append(part).size() < block_size) return;
    of_blocks = with(block.empty() ? part : block);
    block.clear();
  }
}

void AttemptPrinter::print(std::string_view bytes) {
  const auto repeated = bytes.substr(0, printed_size_ - attempt_.size);
  attempt_.add(repeated);
  if (!matches()) return;
  bytes.remove_prefix(repeated.size());
  attempt_.add(bytes);
  printed_size_ = attempt_.size;
  printed_value_ = attempt_.value();
  console::out(bytes);
}

}  // namespace cordon::client
