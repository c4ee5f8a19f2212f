// UIDs that no account, no user's containers and no other supervisor uses. Each is a GID too.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "base/fd.hpp"

namespace cordon::sandbox {

inline constexpr std::uint32_t uids_per_slot = 64;

class UidBlock {
 public:
  // Takes uids_per_slot for each slot, all in a row, from the range. The seed says where to look first, which keeps
  // supervisors apart even if they are in different network namespaces and cannot see each other's claims.
  UidBlock(uid_t range_start, std::uint32_t range_size, std::uint32_t slots, std::uint64_t seed);

  [[nodiscard]] uid_t first_of(std::uint32_t slot) const { return first_ + slot * uids_per_slot; }

 private:
  uid_t first_ = 0;
  std::vector<Fd> claims_;
};

}  // namespace cordon::sandbox
