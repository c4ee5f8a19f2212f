// Real child processes for tests and benchmarks. Every wait has a limit, past which it throws.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/units.hpp"
#include "runner/protocol/json.hpp"

namespace cordon::test {

using Args = std::vector<std::string>;

// Long enough for a loaded or emulated machine. It bounds a failing test, and times nothing.
inline constexpr Duration patience = 120s;

// Polls until the condition holds.
void eventually(std::string_view what, const std::function<bool()>& condition, Duration limit = patience);

// A path in the build tree, such as "tests/probe".
std::filesystem::path built(std::string_view name);
// A path in the checkout, such as "docs/api.md".
std::filesystem::path source(std::string_view name);
// One of Cordon's programs: the build's, or that in $CORDON_TEST_BIN.
std::filesystem::path program(std::string_view name);

struct SpawnOptions {
  std::string input;
  std::filesystem::path directory;
  // NAME=VALUE, over the test's own environment.
  Args environment;
  // Runs with this UID, the same GID and no other groups.
  std::optional<uid_t> user;
  // Runs in the child, before it changes its user.
  std::function<void()> before_exec;
};

struct Ran {
  // The exit status, or 128 and the signal's number.
  int status = 0;
  std::string out;
  std::string err;

  [[nodiscard]] json::object object() const;
  // One for each line of stdout.
  [[nodiscard]] std::vector<json::object> objects() const;
};
std::ostream& operator<<(std::ostream& stream, const Ran& ran);

// Killed, if it still runs, when this is destroyed.
class Process {
 public:
  explicit Process(const Args& command, const SpawnOptions& options = {});
  Process(Process&& other) noexcept = default;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running() const;
  // Whether wait() has taken the process's status.
  [[nodiscard]] bool reaped() const { return !pidfd_; }
  // Whether signal() has sent SIGKILL while the process ran.
  [[nodiscard]] bool sent_kill() const { return sent_kill_; }
  void signal(int number) const;
  Ran wait(Duration limit = patience);
  // What it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

 private:
  pid_t pid_ = 0;
  mutable bool sent_kill_ = false;
  Fd pidfd_;
  Fd out_;
  Fd err_;
};

Ran execute(const Args& command, const SpawnOptions& options = {});

// Sends SIGSTOP, and returns when each of its threads has stopped.
void stop_process(pid_t pid);

// A figure from /proc/PID/status that is given in kB, such as "VmHWM".
Bytes memory_of(pid_t pid, std::string_view field);

}  // namespace cordon::test
