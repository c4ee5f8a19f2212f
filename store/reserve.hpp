// Disk space that the store holds back in a file. When the disk is full it gives that space up, a slice at a time, so
// that accepted jobs can record their end. Nothing new is accepted until the reserve is whole again.
#pragma once

#include <filesystem>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace cordon::store {

struct DiskSpace {
  Bytes capacity;
  // The space for new work: zero while the reserve is not whole.
  Bytes free;
};

class Reserve {
 public:
  explicit Reserve(const std::filesystem::path& file);

  // Makes the reserve whole if there is room. Do not call it between tries of a commit, which needs the space.
  void refill();
  [[nodiscard]] DiskSpace measure() const;

  // The last slices are kept for requests that make room.
  enum class For { results, removal };
  // Frees one slice. False if none is left for that use.
  bool release(For use);
  // Frees slices until there is room to open the database.
  void make_room_to_start();

 private:
  Fd file_;
  Bytes slice_;
  Bytes held_;
};

}  // namespace cordon::store
