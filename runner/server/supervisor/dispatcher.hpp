// Carries out the scheduler's plans: hands jobs to workers, and follows each until it is recorded or back in the queue.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "runner/server/scheduler/scheduler.hpp"
#include "runner/server/supervisor/committed_counters.hpp"
#include "runner/server/supervisor/recorder.hpp"
#include "runner/server/supervisor/run_loader.hpp"
#include "runner/server/supervisor/statistics.hpp"
#include "runner/server/supervisor/worker_process.hpp"

namespace cordon {

// What the parts of the supervisor share.
struct SupervisorContext {
  Loop& loop;
  Storage& storage;
  SharedSettings settings;
  CommittedCounters counters;
  Statistics statistics;
  Watchers watchers;
};

// The logs of a job that is running.
struct LiveLogs {
  std::int64_t attempt = 0;
  wire::Ticket ticket{};
  std::array<Bytes, 2> sizes;
};

struct WorkerView {
  scheduling::Slot slot = 0;
  std::string_view pool;
  pid_t pid = 0;
  std::string_view state;
  JobId job{};
  std::string_view tenant;
  Duration run_time{};
};

class Dispatcher {
 public:
  Dispatcher(SupervisorContext& context, const sandbox::Host& host);
  ~Dispatcher();

  // Returns when every worker is warm. Throws if one cannot be.
  Task<> start();
  // Returns when the workers have exited, or at the time given.
  Task<> close(Instant until);

  scheduling::Scheduler& scheduler() { return scheduler_; }
  // Call after changing the scheduler.
  void replan();
  void set_halted(bool halted);
  // Takes a job that has ended in the store out of the queue, or away from its worker.
  void withdraw(JobId job);
  // For a job that is in the scheduler ahead of its commit, and cannot be read from the store yet.
  void start_uncommitted(JobId id, store::RunnableJob job);
  // Whether it was such a job.
  bool note_committed(JobId id) { return uncommitted_.erase(id) > 0; }
  // If it still is one, it is killed.
  void abandon_uncommitted(JobId id);
  // Stops a running job, which then ends as cancelled.
  void cancel(JobId job, std::optional<Duration> grace = {});
  // Stops every running job, to run again after the next start.
  void interrupt_all();
  void kill_busy_workers();
  // Brings the store up to date with what has started and ended, ahead of any later write. Whatever treats queued jobs
  // differently from others must call it first.
  Task<> collect_reports();
  // The same, without the reports that workers still hold.
  void flush_reports() { recorder_.flush(); }
  // False unless a worker has the job, so that news of it is still to come.
  bool read_with_result(JobId job, const std::shared_ptr<ReadAlong>& read);
  void on_child_signal();

  [[nodiscard]] bool has_jobs() const;
  // No job that is ready would take it.
  [[nodiscard]] bool has_idle_worker() const;
  // Nothing runs, waits to be recorded, or could start.
  [[nodiscard]] bool idle() const;
  [[nodiscard]] std::optional<LiveLogs> live_logs(JobId job) const;
  [[nodiscard]] std::vector<WorkerView> workers() const;

 private:
  enum class Phase { loading, sent, started };

  // A job between its grant and its end.
  struct Flight {
    wire::Ticket ticket{};
    scheduling::Job job;
    Phase phase = Phase::loading;
    // While loading: it must not be sent after all.
    bool recalled = false;
    // Its turn is over, so it does not go back in the queue.
    bool withdrawn = false;
    LoadedRun loaded;
    Timestamp started_at;
    Instant started;
    std::array<Bytes, 2> log_sizes;
    std::shared_ptr<ReadAlong> read;
  };

  struct Slot {
    Slot(Dispatcher& owner, const sandbox::Host& host, scheduling::Slot index, std::string pool_name);

    scheduling::Slot number;
    std::string pool;
    WorkerProcess process;
    asio::steady_timer deadline;
    scheduling::JobClass kind;
    std::deque<Flight> flights;
    bool loading = false;
    // The job that its last worker died before starting.
    JobId suspect{};
    std::uint64_t flushes_asked = 0;
    std::uint64_t flushes_answered = 0;
  };
  using FlightRef = std::deque<Flight>::iterator;

  void plan();
  void hand_over(Slot& slot, scheduling::Grant& grant);
  Task<> load_and_send(Slot& slot, std::vector<RunRequest> requests);
  void send_loaded(Slot& slot, const std::vector<RunRequest>& requests, std::vector<LoadedRun>& runs);
  void stop(Slot& slot, Flight& flight, Reason reason, std::string message, std::optional<Duration> grace = {});
  void recall(Slot& slot);

  void on_report(Slot& slot, wire::Report& report);
  void on_finished(Slot& slot, FlightRef flight, wire::Finished finished);
  void on_lost(Slot& slot, const std::string& cause);
  void give_back(Slot& slot, FlightRef flight);
  void forget(Slot& slot, FlightRef flight);
  Task<> watch_for_hangs();

  SupervisorContext& context_;
  scheduling::Scheduler scheduler_;
  Recorder recorder_;
  std::deque<Slot> slots_;
  std::map<JobId, store::RunnableJob> uncommitted_;
  asio::steady_timer plan_timer_;
  Instant planned_for_ = scheduling::never;
  Signal work_began_;
  Signal slot_changed_;
  std::optional<std::string> start_failure_;
  std::uint64_t last_ticket_ = 0;
  std::uint64_t decisive_flush_ = 0;
  bool plan_posted_ = false;
  bool halted_ = false;
  bool warm_ = false;
  bool shutting_down_ = false;
};

}  // namespace cordon
