// The folder in which a job's large results wait for the supervisor. Most jobs never need one.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {

class Staging {
 public:
  Staging(wire::Ticket ticket, Owner supervisor) : ticket_(ticket), owner_(supervisor) {}

  struct File {
    std::string path;
    Fd fd;
  };
  File create(std::string_view name);
  // The file is a result, and must be synced.
  void keep(const std::string& path) { kept_.push_back(path); }
  [[nodiscard]] bool needs_sync() const { return !kept_.empty(); }
  void sync() const;

  [[nodiscard]] bool made() const { return static_cast<bool>(folder_); }

 private:
  wire::Ticket ticket_;
  Owner owner_;
  // Opened before anything is written, since syncfs() does not report an error that someone else saw before.
  Fd folder_;
  std::vector<std::string> kept_;
};

// Opens a file of the supervisor's in the state folder for reading. Throws if the path leads to anything else.
Fd open_stored_file(const std::string& path, Owner supervisor);

}  // namespace cordon::sandbox
