// How an attempt ends: its last output, its figures, its verdict and its files.
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include <boost/algorithm/string/join.hpp>

#include "sandbox/files/outputs.hpp"
#include "sandbox/worker/attempt.hpp"

namespace cordon::sandbox {

void Attempt::conclude() {
  auto& outcome = verdict_.outcome;
  const auto now = started_ + outcome.run_time;
  const auto can_keep = [&] {
    return answer_ && !verdict_.failed() && !stopping_ && !resident_spoiled_ && outcome.limits_hit.bits == 0 &&
           !sandbox_.status() && !resident_->worn_out() && sandbox_.root().reusable();
  };
  keep_resident_ = can_keep() && resident_->has_read_all() && !channel_.take_eviction();
  if (!keep_resident_ && !place_.kill_processes()) {
    throw Error(Code::internal, "one of its processes cannot be killed; it may be waiting for a file system");
  }
  for (const auto stream : {wire::Stream::out, wire::Stream::err}) {
    while (read_pipe(stream) && !log_for(stream).overflowed()) {
    }
  }

  const auto cpu_end = sandbox_.cgroup().cpu_clock();
  outcome.cpu_time = cpu_end - cpu_start_;
  if (keep_resident_ && answer_ == 0 && now < resident_->next_inspection) {
    outcome.peak_memory = resident_->peak_memory;
  } else {
    inspect_sandbox();
    if (!keep_resident_ && !outcome.limits_hit.contains(Limit::memory)) sandbox_.cgroup().note_clean_end();
    if (resident_) resident_->next_inspection = now + 1ms;
  }
  if (resident_) {
    resident_->cpu_mark = cpu_end;
    resident_->peak_memory = outcome.peak_memory;
  }
  if (run_.limits.cpu_time() > Duration::zero() && outcome.cpu_time > run_.limits.cpu_time())
    verdict_.out_of_cpu_time();
  if (keep_resident_ && !can_keep()) {
    keep_resident_ = false;
    place_.kill_processes();
  }
  judge_end();
}

void Attempt::judge_end() {
  auto& outcome = verdict_.outcome;
  const int status = answer_ ? W_EXITCODE(*answer_, 0) : sandbox_.status().value();
  // The kernel keeps no count of writes that failed for want of space, and many programs delete what they could not
  // finish. Written files have been part of the job's memory, so its peak shows whether its complaint can be true.
  const auto fillable = std::min(run_.limits.disk(), run_.limits.memory());
  if (status != 0 && !outcome.limits_hit.contains(Limit::disk) && outcome.peak_memory.count >= fillable.count / 2 &&
      err_.ends_near(std::strerror(ENOSPC))) {
    verdict_.filled_disk(Scratch::Shortage::bytes);
  }
  if (!answer_ && sandbox_.launch_failure().kind != LaunchFailure::Kind::none) {
    verdict_.did_not_launch(sandbox_.launch_failure());
  } else if (resident_ && !answer_) {
    verdict_.resident_ended(status, resident_->replies.ready());
  } else {
    verdict_.ended(status);
  }
  if (run_.seccomp == wire::SeccompProfile::learn && outcome.reason != Reason::blocked_syscall) {
    outcome.syscall = boost::join(learned_, " ");
  }
}

void Attempt::gather_files(wire::Finished& finished) {
  const bool has_files = !keep_resident_ || !run_.outputs.empty() || !run_.inputs.empty();
  std::optional<Channel::BlockingSection> blocking;
  if (has_files || staging_.made()) blocking.emplace(channel_);
  if (!run_.outputs.empty()) {
    const auto most_bytes = run_.limits.disk() + inputs_.total_size();
    auto kept = keep_outputs(sandbox_.root().open_job_folder(), run_.outputs, inputs_, most_bytes, staging_);
    finished.outputs = std::move(kept.files);
    if (kept.fault != Reason::none) verdict_.lost_output(kept.fault, std::move(kept.message));
  } else if (!keep_resident_ && !sandbox_.root().job_folder_untouched()) {
    verdict_.outcome.files_left = describe_files_left(sandbox_.root().open_job_folder(), run_.inputs);
  }
  if (keep_resident_ && has_files) keep_resident_ = sandbox_.root().empty_job_folder();
  finished.standard_output = out_.finish();
  finished.standard_error = err_.finish();
  if (staging_.needs_sync()) staging_.sync();
}

}  // namespace cordon::sandbox
