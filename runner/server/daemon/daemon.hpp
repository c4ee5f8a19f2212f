#pragma once

#include <filesystem>

#include "runner/server/config/config.hpp"

namespace cordon {

struct DaemonOptions {
  ConfigSource config;
  std::filesystem::path state_dir;
  std::filesystem::path socket;
};

// Runs the supervisor until a signal stops it, and exits. Throws if it cannot start.
[[noreturn]] void run_daemon(const DaemonOptions& options, const Config& config);

}  // namespace cordon
