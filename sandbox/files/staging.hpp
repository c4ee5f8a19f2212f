// The folder in which a job's large results wait for the supervisor. Most jobs never need one.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {

// The supervisor's user.
struct Owner {
  uid_t user = 0;
  gid_t group = 0;
};

class Staging {
 public:
  Staging(std::string_view staging_dir, wire::Ticket ticket, Owner owner)
      : staging_dir_(staging_dir), ticket_(ticket), owner_(owner) {}

  struct File {
    std::string path;
    Fd fd;
  };
  File create(std::string_view name);
  // The file is a result, and must be synced.
  void keep(const std::string& path) { kept_.push_back(path); }
  [[nodiscard]] bool needs_sync() const { return !kept_.empty(); }
  void sync() const;

  [[nodiscard]] bool made() const { return !folder_.empty(); }

 private:
  std::string_view staging_dir_;
  wire::Ticket ticket_;
  Owner owner_;
  std::string folder_;
  // Opened before any result is written, so that syncfs() reports a write error even if another worker saw it first.
  Fd opened_;
  std::vector<std::string> kept_;
};

}  // namespace cordon::sandbox
