// One run of one job: starts it, holds it to its limits, ends it and gathers its results.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "sandbox/files/inputs.hpp"
#include "sandbox/files/job_log.hpp"
#include "sandbox/files/staging.hpp"
#include "sandbox/worker/verdict.hpp"
#include "sandbox/worker/worker_state.hpp"

namespace cordon::sandbox {

class Attempt {
 public:
  Attempt(WorkerState& place, const wire::Run& run);

  // The sandbox is left for the caller to close, unless a resident process is kept.
  // Gives nothing if a resident process failed over its last job before it looked at this one, which must run anew.
  std::optional<wire::Finished> run();

 private:
  void begin();
  bool reuse_resident();
  void watch();
  bool met_a_failing_resident();
  [[nodiscard]] bool over() const;
  void wait_for_events(Instant now);
  void keep_time(Instant now);
  void sample(Instant now);
  void inspect_sandbox();
  void stop(Duration grace);
  JobLog& log_for(wire::Stream stream);
  bool read_pipe(wire::Stream stream);
  void feed_resident();
  bool read_replies();
  void reject_resident(std::string why);
  void record(JobLog& log, std::string_view bytes);
  void conclude();
  void judge_end();
  void gather_files(wire::Finished& finished);

  WorkerState& place_;
  Channel& channel_;
  Sandbox& sandbox_;
  std::optional<ResidentProcess>& resident_;
  const wire::Run& run_;
  Inputs inputs_;
  Staging staging_;
  JobLog out_;
  JobLog err_;
  Verdict verdict_;
  std::set<std::string> learned_;

  Instant started_;
  Instant next_sample_;
  Instant last_report_;
  Instant last_output_;
  Instant last_cpu_progress_;
  Duration cpu_start_{};
  bool ordered_to_stop_ = false;
  bool stopping_ = false;
  Instant kill_time_ = Instant::max();
  // A resident process's exit code for the job.
  std::optional<int> answer_;
  bool keep_resident_ = false;
  bool resident_spoiled_ = false;
};

}  // namespace cordon::sandbox
