#pragma once

#include <poll.h>

#include <optional>
#include <span>
#include <vector>

#include "sandbox/files/staging.hpp"
#include "sandbox/isolation/syscall_monitor.hpp"
#include "sandbox/worker/alarm.hpp"
#include "sandbox/worker/channel.hpp"
#include "sandbox/worker/resident_process.hpp"
#include "sandbox/worker/sandbox.hpp"

namespace cordon::sandbox {

// The parts of a worker that outlast an attempt.
struct WorkerState {
  Channel& channel;

  Sandbox sandbox;
  std::optional<ResidentProcess> resident;
  SyscallMonitor syscalls;
  Alarm alarm;
  std::vector<char> buffer = std::vector<char>((256_KiB).size());

  // Kills whatever runs in the sandbox, and waits for it. Returns false if some process will not die.
  bool kill_processes();
  // Closes the sandbox, and ends any resident process. Throws WorkerFault if some process will not die.
  void close_sandbox();
};

// Waits until one of the descriptors is ready or the time has come.
void poll_until(std::span<pollfd> descriptors, Instant time, Instant now);

}  // namespace cordon::sandbox
