// What the supervisor shows of the jobs that workers have.
#pragma once

#include <array>
#include <string_view>

#include "sandbox/protocol/wire.hpp"

namespace cordon {

// How much of a running job's stdout and stderr can be read.
struct LiveLogs {
  std::int64_t attempt = 0;
  wire::Ticket ticket{};
  std::array<Bytes, 2> sizes;
};

struct WorkerView {
  std::uint32_t slot = 0;
  std::string_view pool;
  pid_t pid = 0;
  std::string_view state;
  JobId job{};
  std::string_view tenant;
  Duration run_time{};
};

}  // namespace cordon
