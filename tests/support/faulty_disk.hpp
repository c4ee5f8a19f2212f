// A slow or faulty disk for the supervisor. Each function returns variables for ServiceOptions::environment.
#pragma once

#include "tests/support/process.hpp"
#include "tests/support/temp_dir.hpp"

namespace cordon::test {

// Loads a library into the program, and sets those variables.
Args preloading(const std::filesystem::path& library, Args variables);

// Every sync takes that much longer.
Args slow_syncs(std::chrono::milliseconds delay);
// The program is killed just before that one of its positioned writes and syncs, counted from 1.
Args kill_at_disk_call(int number);

// Fails one sync with EIO, and can later lose what that sync should have written.
class SyncFault {
 public:
  // Syncs count from 1. With 0 none fails, but writes that make up for an earlier failure are still noticed.
  [[nodiscard]] Args at_sync(int number) const;
  // The file or folder whose sync failed. Empty if the program made fewer syncs.
  [[nodiscard]] std::string failed_path() const;
  // What a reboot does to the writes of the failed sync, unless they were made again. The program must have stopped.
  void lose_writes() const;

 private:
  TempDir folder_;
};

}  // namespace cordon::test
