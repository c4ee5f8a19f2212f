// Starts the programs that are timed, Cordon's and its peers' alike: by posix_spawn, in the small environment of a job.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "tests/support/process.hpp"

namespace cordon::bench {

using test::Args;

Args operator+(Args first, const Args& second);

struct Command {
  Args words;
  std::filesystem::path directory = "/";
  // Relative to the directory.
  std::filesystem::path output = "/dev/null";
  // NAME=VALUE, beside a job's variables.
  Args environment;
  // Without a job's LANG, a program loads no locale and starts faster.
  bool with_lang = true;
};

// Killed, if it still runs, when this is destroyed.
class Running {
 public:
  explicit Running(const Command& command);
  Running(const Running&) = delete;
  ~Running();

  // Throws, with the program's stderr, unless it exits with 0.
  void finish();

 private:
  std::string name_;
  Fd errors_;
  pid_t pid_ = 0;
};

// From its start to its successful end.
double seconds_for(const Command& command);

struct Cost {
  double seconds = 0;
  double peak_bytes = 0;
};

// Runs it under GNU time, since a child's ru_maxrss starts at its parent's.
Cost cost_of(Command command);

// Writes back what is waiting for the file system that holds this folder.
void sync_disk(const std::filesystem::path& folder);

}  // namespace cordon::bench
