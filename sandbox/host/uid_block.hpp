// UIDs that no account, no user's containers and no other supervisor uses. Each is a GID too.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "base/fd.hpp"

namespace cordon::sandbox {

inline constexpr std::uint32_t uids_per_slot = 64;

// A slot's ids, and the socket whose name keeps other services from them.
struct UidClaim {
  uid_t first = 0;
  int socket = -1;
};

class UidBlock {
 public:
  // The seed says where in the range to look first, which keeps services apart even if they are in different network
  // namespaces and cannot see each other's claims. Takes over the sockets of the claims given.
  UidBlock(uid_t range_start, std::uint32_t range_size, std::uint64_t seed, std::vector<UidClaim> claims = {});

  // Claims uids_per_slot ids in a row for each slot that has none yet.
  void grow(std::uint32_t slots);
  [[nodiscard]] const std::vector<UidClaim>& claims() const { return claims_; }

 private:
  uid_t range_start_;
  std::uint32_t range_size_;
  std::uint64_t seed_;
  std::vector<UidClaim> claims_;
  std::vector<Fd> sockets_;
};

}  // namespace cordon::sandbox
