#include "runner/client/digest_map.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "runner/client/local_file.hpp"

namespace cordon::client {
namespace {

constexpr std::size_t first_level_slots = 1024;
constexpr std::size_t level_growth = 8;
// 8 MiB.
constexpr std::size_t most_slots_in_memory = 512 * 1024;

}  // namespace

std::uint64_t fingerprint(const Digest& digest) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, digest.data(), sizeof bits);
  return std::max<std::uint64_t>(bits, 1);
}

DigestMap::Slot DigestMap::Level::read(std::size_t index) const {
  if (!file) return memory[index];
  // An entry past the end of the file stays empty.
  Slot slot;
  checked(::pread(file.get(), &slot, sizeof slot, static_cast<off_t>(index * sizeof slot)),
          "cannot read a temporary file");
  return slot;
}

void DigestMap::Level::write(std::size_t index, Slot slot) {
  if (!file) {
    memory[index] = slot;
    return;
  }
  checked(::pwrite(file.get(), &slot, sizeof slot, static_cast<off_t>(index * sizeof slot)),
          "cannot write a temporary file (see TMPDIR)");
}

DigestMap::Place DigestMap::find(std::uint64_t key) const {
  Place place;
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    const auto mask = levels_[level].capacity - 1;
    for (auto index = key & mask;; index = (index + 1) & mask) {
      place = {level, index, levels_[level].read(index)};
      if (place.slot.key == key) return place;
      if (place.slot.key == 0) break;
    }
  }
  return place;
}

void DigestMap::make_room() {
  if (!levels_.empty() && levels_.back().used < levels_.back().capacity / 2) return;
  Level level{.capacity = levels_.empty() ? first_level_slots : levels_.back().capacity * level_growth};
  if (level.capacity > most_slots_in_memory) {
    level.file = temporary_file();
  } else {
    level.memory.resize(level.capacity);
  }
  levels_.push_back(std::move(level));
}

std::uint64_t DigestMap::store(const Place& place, Slot slot) {
  auto& level = levels_[place.level];
  if (place.slot.key == 0) ++level.used;
  level.write(place.index, slot);
  return slot.value;
}

std::uint64_t DigestMap::get(std::uint64_t key) const { return find(key).slot.value; }

std::uint64_t DigestMap::claim(std::uint64_t key, std::uint64_t value) {
  make_room();
  const auto place = find(key);
  return place.slot.key == key ? place.slot.value : store(place, {key, value});
}

void DigestMap::set(std::uint64_t key, std::uint64_t value) {
  make_room();
  store(find(key), {key, value});
}

std::uint64_t DigestMap::increment(std::uint64_t key) {
  make_room();
  const auto place = find(key);
  return store(place, {key, place.slot.value + 1});
}

}  // namespace cordon::client
