// Connects the JobTracker to the loop, the store and the worker processes.
#pragma once

#include <deque>

#include "runner/server/supervisor/job_tracker.hpp"
#include "runner/server/supervisor/storage.hpp"
#include "runner/server/supervisor/worker_process.hpp"

namespace cordon {

class Dispatcher final : JobTracker::Environment {
 public:
  Dispatcher(Loop& loop, SupervisorContext& context, Storage& storage, const sandbox::Host& host);

  // Returns when every worker is warm. Throws if one cannot be.
  Task<> start();
  // Returns when the workers have exited, or at the time given.
  Task<> close(Instant until);
  void kill_busy_workers();
  void on_child_signal();
  // Call it after changing the scheduler.
  void wake() override;
  [[nodiscard]] std::vector<WorkerView> workers() const;

  scheduling::Scheduler scheduler;
  JobTracker tracker;

 private:
  using Slot = scheduling::Slot;

  [[nodiscard]] Instant now() const override { return steady_now(); }
  [[nodiscard]] bool takes_orders(Slot slot) const override;
  void send(Slot slot, std::string_view orders) override;
  void read_reports(Slot slot) override { processes_[slot].read_reports(); }
  void load(RunLoader loader, std::function<void(std::vector<LoadedRun>)> loaded) override;
  void submit(store::Write write) override { storage_.submit(std::move(write)); }
  void discard(const std::string& staged) override { storage_.discard(storage_.paths().staging() / staged); }

  void on_lost(Slot slot, const std::string& cause);
  Task<> watch_for_hangs();

  Loop& loop_;
  SupervisorContext& context_;
  Storage& storage_;
  std::vector<std::string> pools_;
  std::deque<WorkerProcess> processes_;
  asio::steady_timer timer_{loop_};
  Instant timer_due_ = scheduling::never;
  Signal work_began_{loop_};
  Signal worker_changed_{loop_};
  std::optional<std::string> start_failure_;
  bool woken_ = false;
  bool warm_ = false;
};

}  // namespace cordon
