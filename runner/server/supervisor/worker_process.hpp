// One slot's worker: starts it, talks to it, notices when it hangs, and replaces it when it dies.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>

#include "runner/server/supervisor/async.hpp"
#include "sandbox/host/host.hpp"
#include "sandbox/protocol/wire.hpp"

namespace cordon {

class WorkerProcess {
 public:
  struct Listener {
    std::function<void(wire::Report&)> report;
    // The worker has become ready, taken all that was sent, or exited.
    std::function<void()> changed;
    // The worker has died or been killed, with its job, or could not be started.
    std::function<void(const std::string& cause)> lost;
  };

  WorkerProcess(Loop& loop, const sandbox::Host& host, std::uint32_t slot, Listener listener);
  ~WorkerProcess();

  // Keeps a worker running until close().
  Task<> supervise();
  // The worker ends its job and exits when its socket closes.
  void close();
  void kill(const std::string& cause);

  void send(std::string_view orders);
  // Gives the listener all that the worker has written. Kills a worker whose reports make no sense.
  void read_reports();

  // Call on SIGCHLD.
  void kill_if_stopped();
  // Call each second while it owes an answer. Counting calls rather than time forgives a pause of the whole machine.
  void expect_news();

  [[nodiscard]] bool ready() const { return ready_; }
  [[nodiscard]] bool has_unsent() const { return !unsent_.empty() || sending_; }
  // Zero while there is none.
  [[nodiscard]] pid_t pid() const;

 private:
  struct Child;

  Task<> run_one();
  Task<> listen(std::shared_ptr<Child> child);
  Task<> flush(std::shared_ptr<Child> child);

  Loop& loop_;
  const sandbox::Host& host_;
  std::uint32_t slot_;
  Listener listener_;
  std::shared_ptr<Child> child_;
  std::string received_;
  std::string unsent_;
  std::string cause_;
  Signal closed_;
  int silent_seconds_ = 0;
  bool ready_ = false;
  bool sending_ = false;
  bool closing_ = false;
  bool has_worked_ = false;
};

}  // namespace cordon
