// A job's seccomp filters. They are loaded once, into the thread that starts jobs, and inherited at no cost.
//
// Between clone and exec a job's process makes calls that the job itself may not. The filter lets those through if
// their sixth argument, which none of them uses, holds a random key. The key is gone with the worker's memory at exec,
// and a job that guessed it would still have no capability to use the calls with.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {

struct SyscallPolicy {
  wire::SeccompProfile profile = wire::SeccompProfile::standard;
  // Further calls to allow. Each has passed check_extra_syscall().
  std::vector<std::string> extra;

  bool operator==(const SyscallPolicy&) const = default;
};

// Confines the calling thread, and returns the listener that is notified of the calls which end a job.
Fd load_seccomp_filters(const SyscallPolicy& policy, std::uint64_t key);

// A fallocate that asks for more than the scratch space's headroom. A smaller one succeeds in a job within its limit.
struct Allocation {
  pid_t process = 0;
  int descriptor = -1;
  Bytes size;
};

// For a listener that is readable. Returns the name of a call that must end the job, whose caller stays blocked. With
// the learn profile, an ordinary call goes ahead and is added to `learned`. An Allocation goes ahead after
// `on_allocation`.
std::optional<std::string> receive_syscall(int listener, const wire::Run& run, std::set<std::string>& learned,
                                           const std::function<void(const Allocation&)>& on_allocation);

}  // namespace cordon::sandbox
