// A number for each of any count of texts, in bounded memory: past some hundred thousand, entries go to temporary
// files. It keeps 64 bits of a text's SHA-256, so among a million texts two are mistaken for each other once in 10^7
// runs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/digest.hpp"
#include "base/fd.hpp"

namespace cordon::client {

// A fingerprint is never zero.
std::uint64_t fingerprint(const Digest& digest);
inline std::uint64_t fingerprint(std::string_view text) { return fingerprint(sha256(text)); }

class DigestMap {
 public:
  // Zero if the key is absent.
  [[nodiscard]] std::uint64_t get(std::uint64_t key) const;
  // Stores the value unless the key has one, and returns the one that it has now.
  std::uint64_t claim(std::uint64_t key, std::uint64_t value);
  void set(std::uint64_t key, std::uint64_t value);
  // Adds one to the key's value, and returns the sum.
  std::uint64_t increment(std::uint64_t key);

 private:
  struct Slot {
    std::uint64_t key = 0;
    std::uint64_t value = 0;
  };

  // An open-addressing table. When it is full, a larger one is added and nothing moves.
  struct Level {
    std::size_t capacity = 0;
    std::size_t used = 0;
    std::vector<Slot> memory;
    Fd file;

    [[nodiscard]] Slot read(std::size_t index) const;
    void write(std::size_t index, Slot slot);
  };

  // Where a key is, or else where it would go in the last level.
  struct Place {
    std::size_t level = 0;
    std::size_t index = 0;
    Slot slot;
  };

  [[nodiscard]] Place find(std::uint64_t key) const;
  void make_room();
  std::uint64_t store(const Place& place, Slot slot);

  std::vector<Level> levels_;
};

}  // namespace cordon::client
