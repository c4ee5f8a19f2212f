// One run of one job: starts it, passes its events to the logs, the watch and the exchange, and gathers its results.
#pragma once

#include "sandbox/worker/limit_watch.hpp"
#include "sandbox/worker/resident_exchange.hpp"

namespace cordon::sandbox {

class Attempt {
 public:
  Attempt(WorkerState& worker, const wire::Run& run) : worker_(worker), run_(run) {}

  // The sandbox is left for the caller to close, unless a resident process is kept.
  // Gives nothing if a resident process failed over its last job before it looked at this one, which must run anew.
  std::optional<wire::Finished> run();

 private:
  void start();
  bool reuse_resident();
  void await_end();
  void handle_events(Instant wake, Instant now);
  void handle_syscall();
  bool resident_failed_before_job();
  void end_processes();
  void judge_end();
  void gather_files();

  WorkerState& worker_;
  const wire::Run& run_;
  Sandbox& sandbox_ = worker_.sandbox;
  std::optional<ResidentProcess>& resident_ = worker_.resident;
  Inputs inputs_{run_.inputs};
  Staging staging_{run_.ticket, sandbox_.setup().supervisor};
  Verdict verdict_{run_};
  AttemptLogs logs_{worker_, run_, staging_, verdict_};
  LimitWatch watch_{sandbox_, run_, verdict_};
  ResidentExchange exchange_{worker_, logs_, verdict_};

  bool ordered_to_stop_ = false;
  wire::Finished result_{.ticket = run_.ticket};
};

}  // namespace cordon::sandbox
