// Which system calls a job may make. A call that is in no list, as one newer than the lists is, fails with ENOSYS.
#pragma once

#include <string_view>
#include <vector>

namespace cordon::sandbox {

enum class SyscallClass {
  // Computing, threads, reading files, and the descriptors that the process was given. Every profile allows these.
  basic,
  // What else ordinary programs do. The strict profile ends a job for these.
  ordinary,
  // Ordinary programs try these and carry on: they fail with EPERM.
  refused,
  // Programs fall back on older calls: these fail with ENOSYS.
  absent,
  // Programs try these to learn whether they have privileges. They fail with EPERM, and the record lists them. The
  // strict profile ends a job for these.
  privileged,
  // No ordinary program makes these. They end the job.
  forbidden,
};

// Some of the names exist on one architecture only.
std::vector<std::string_view> syscalls_in(SyscallClass kind);

// Throws Code::invalid unless a plugin's allow_syscalls may hold this name.
void check_extra_syscall(std::string_view name);

}  // namespace cordon::sandbox
