// What a supervisor claims on the host for its sandboxes: a range of UIDs and a tree of cgroups.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {

struct HostOptions {
  std::uint32_t workers = 0;
  // The supervisor takes a block of this range that no account and no other supervisor uses.
  uid_t first_uid = 0x7000'0000;
  std::uint32_t uid_count = 0x0100'0000;
  // The sandbox's own folder in the state folder, for what it must find again after a crash, and for scratch disks.
  std::filesystem::path work_dir;
  // Exists, and is emptied by the supervisor at start.
  std::filesystem::path staging_dir;
  // Host paths that every job sees read-only, beside the system's own.
  std::vector<std::string> system_paths;
  // Never visible to a job, even below a system path or a mount: the state folder, the socket, the config file.
  std::vector<std::string> hidden_paths;
};

// One layer of the sandbox, as `cordon doctor` shows it.
struct Check {
  std::string layer;
  bool ok = false;
  std::string finding;
  std::string fix;
};

// Changes nothing on the host.
std::vector<Check> check_host(const HostOptions& options);

// The memory that this process and its children may use: the machine's, or their cgroup's limit if that is lower.
Bytes available_memory();

// Why a process could not be created, given errno: names pids.max, RLIMIT_NPROC, threads-max or descriptors.
std::string explain_spawn_failure(int error_number);

class Host {
 public:
  // Ends whatever an earlier supervisor of this state folder left. Throws, naming the layer and its fix, if the host
  // cannot provide one. Construct a Host before starting any thread.
  explicit Host(HostOptions options);
  // Kills what is left in the cgroups and removes them, giving up on a process that will not die within a second.
  ~Host();

  [[nodiscard]] wire::Setup setup_for(std::uint32_t slot) const;

  // After a worker has died: kills what it left, and says whether all of that is gone. Until it is, the slot's UIDs
  // must not be used again. Waits for nothing, and may be called from any thread.
  [[nodiscard]] bool clear_slot(std::uint32_t slot) const;

  // For the log: "cgroup v2, UIDs 1879048192 to 1879113727".
  [[nodiscard]] std::string describe() const;

 private:
  struct Claims;
  std::unique_ptr<Claims> claims_;
};

}  // namespace cordon::sandbox
