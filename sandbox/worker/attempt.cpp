#include "sandbox/worker/attempt.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace cordon::sandbox {
namespace {

constexpr Duration sample_interval = 50ms;
constexpr Duration log_report_interval = 10ms;
// No event tells when an orphan has ended.
constexpr Duration orphan_poll_interval = 2ms;

}  // namespace

Attempt::Attempt(WorkerState& place, const wire::Run& run)
    : place_(place),
      channel_(place.channel),
      sandbox_(place.sandbox),
      resident_(place.resident),
      run_(run),
      inputs_(run.inputs),
      staging_(sandbox_.setup().staging_dir, run.ticket, place.supervisor),
      out_("stdout", staging_, run.limits.output_limit()),
      err_("stderr", staging_, run.limits.output_limit()),
      verdict_(run) {}

std::optional<wire::Finished> Attempt::run() {
  wire::Finished finished{.ticket = run_.ticket};
  try {
    begin();
    watch();
    if (met_a_failing_resident()) return std::nullopt;
    conclude();
    gather_files(finished);
  } catch (const std::exception& failure) {
    const auto* known = dynamic_cast<const Error*>(&failure);
    const bool jobs_fault = known != nullptr && known->code == Code::invalid && !sandbox_.started();
    // Whatever else the job did, results of it may be lost.
    verdict_.outcome.reason = jobs_fault ? Reason::start_failed : Reason::runner_error;
    verdict_.outcome.message = printable(failure.what());
    finished = {.ticket = run_.ticket};
    if (out_.size() <= inline_file_limit) finished.standard_output = out_.finish();
    if (err_.size() <= inline_file_limit) finished.standard_error = err_.finish();
    keep_resident_ = false;
    place_.kill_processes();
  }
  finished.outcome = std::move(verdict_.outcome);
  finished.staged = staging_.made();
  finished.resident_kept = keep_resident_;
  finished.never_ready = finished.outcome.reason == Reason::timeout && resident_ && !resident_->replies.ready();
  if (finished.never_ready) finished.outcome.message.insert(0, "the plugin never said that it was ready, and the job ");
  return finished;
}

void Attempt::begin() {
  if (resident_ && !reuse_resident()) place_.close_sandbox();
  if (!resident_) {
    const Channel::BlockingSection blocking(channel_);
    sandbox_.open(run_, inputs_);
    sandbox_.place(run_, inputs_);
    cpu_start_ = sandbox_.cgroup().cpu_clock();
    if (run_.resident) resident_.emplace(run_).cpu_mark = cpu_start_;
    started_ = steady_now();
    sandbox_.start(run_, resident_ ? resident_->far_end() : -1);
  }
  last_report_ = last_output_ = started_;
  next_sample_ = started_ + sample_interval;
  for (const auto limit : {run_.limits.cpu_time(), run_.limits.stall_timeout()}) {
    if (limit > Duration::zero()) next_sample_ = std::min(next_sample_, started_ + limit);
  }
  if (resident_) {
    cpu_start_ = resident_->cpu_mark;
    resident_->begin(run_);
    feed_resident();
  }
}

bool Attempt::reuse_resident() {
  if (!resident_->fits(run_)) return false;
  if (!run_.inputs.empty() || !run_.outputs.empty()) {
    const Channel::BlockingSection blocking(channel_);
    auto& root = sandbox_.root();
    if (root.plan() != plan_root(run_, inputs_) || !root.empty_job_folder()) return false;
    sandbox_.place(run_, inputs_);
  }
  started_ = steady_now();
  return true;
}

void Attempt::watch() {
  while (!over()) {
    const auto now = steady_now();
    keep_time(now);
    if (now >= kill_time_) break;
    wait_for_events(now);
  }
  verdict_.outcome.run_time = steady_now() - started_;
  // A resident process may have answered just before it ended.
  if (!resident_ || answer_ || stopping_ || !place_.kill_processes()) return;
  while (!answer_ && read_replies()) {
  }
}

bool Attempt::met_a_failing_resident() {
  if (!resident_ || answer_ || ordered_to_stop_ || staging_.made()) return false;
  // The job's own time is up, whoever used it.
  if (verdict_.outcome.limits_hit.contains(Limit::timeout)) return false;
  return place_.kill_processes() && resident_->never_began();
}

// When the first process ends, the others are killed. Only after a SIGTERM do they have the rest of the grace.
bool Attempt::over() const { return answer_ || (sandbox_.status() && !(stopping_ && sandbox_.has_processes())); }

void Attempt::keep_time(Instant now) {
  if (const auto order = channel_.take_stop()) {
    ordered_to_stop_ = true;
    verdict_.fail(order->reason, order->message);
    stop(order->grace);
  }
  if (!stopping_ && now >= started_ + run_.limits.timeout()) {
    verdict_.timed_out();
    stop(run_.kill_grace);
  }
  if (now >= next_sample_) sample(now);
  if (now >= started_ + run_.pace().long_job) {
    channel_.return_waiting_jobs();
    const auto silence = now - last_report_;
    if (last_report_ == started_ || silence >= wire::heartbeat_interval / 2 ||
        (silence >= log_report_interval && last_output_ > last_report_)) {
      out_.publish();
      err_.publish();
      channel_.send_progress(out_.published(), err_.published());
      last_report_ = now;
    }
  }
  if (now >= channel_.flush_time()) channel_.flush();
}

void Attempt::wait_for_events(Instant now) {
  auto wake = std::min(next_sample_, kill_time_);
  if (!stopping_) wake = std::min(wake, started_ + run_.limits.timeout());
  if (sandbox_.status()) wake = std::min(wake, now + orphan_poll_interval);
  if (last_report_ == started_) {
    wake = std::min(wake, started_ + run_.pace().long_job);
  } else if (last_output_ > last_report_) {
    wake = std::min(wake, last_report_ + log_report_interval);
  }
  const bool listening = resident_ && !resident_spoiled_;
  const auto resident_events =
      static_cast<short>(listening && resident_->has_more_to_send() ? POLLIN | POLLOUT : POLLIN);
  // The kernel sets up a wait on each until it meets one that is ready, which a quick answer is.
  std::array events{pollfd{listening ? resident_->socket() : -1, resident_events, 0},
                    pollfd{wire::worker_socket, POLLIN, 0},
                    pollfd{sandbox_.pipe(wire::Stream::out), POLLIN, 0},
                    pollfd{sandbox_.pipe(wire::Stream::err), POLLIN, 0},
                    pollfd{sandbox_.syscall_events(), POLLIN, 0},
                    pollfd{sandbox_.child_events(), POLLIN, 0},
                    pollfd{place_.alarm.ring_by(wake, now), POLLIN, 0}};
  poll_until(events, Instant::max(), now);

  const auto& [replies, orders, out, err, syscalls, children, alarm] = events;
  if (orders.revents != 0) channel_.receive();
  if (out.revents != 0) read_pipe(wire::Stream::out);
  if (err.revents != 0) read_pipe(wire::Stream::err);
  if (replies.revents != 0) read_replies();
  if (syscalls.revents != 0) {
    if (const auto name = hear_syscall(syscalls.fd, run_.seccomp, learned_)) {
      verdict_.made_blocked_call(*name);
      stop(Duration::zero());
    }
  }
  if (children.revents != 0) sandbox_.reap();
}

void Attempt::sample(Instant now) {
  const auto& limits = run_.limits;
  auto& cpu_time = verdict_.outcome.cpu_time;
  const auto cpu_before = std::exchange(cpu_time, sandbox_.cgroup().cpu_clock() - cpu_start_);
  if (cpu_time > cpu_before) last_cpu_progress_ = now;
  Duration interval = sample_interval;
  if (limits.stall_timeout() > Duration::zero()) {
    if (!stopping_ && now - std::max(last_cpu_progress_, last_output_) >= limits.stall_timeout()) verdict_.stalled();
    interval = std::min(interval, limits.stall_timeout() / 4);
  }
  if (limits.cpu_time() > Duration::zero() && !stopping_) {
    if (cpu_time > limits.cpu_time()) verdict_.out_of_cpu_time();
    static const auto cores = ::sysconf(_SC_NPROCESSORS_ONLN);
    interval = std::min<Duration>(interval, std::max<Duration>((limits.cpu_time() - cpu_time) / cores, 1ms));
  }
  next_sample_ = now + interval;
  sandbox_.shield_worker_from_oom();
  inspect_sandbox();
  if (verdict_.failed()) stop(verdict_.outcome.limits_hit.contains(Limit::memory) ? Duration::zero() : run_.kill_grace);
}

void Attempt::inspect_sandbox() {
  auto& cgroup = sandbox_.cgroup();
  const auto& scratch = sandbox_.root().scratch();
  verdict_.outcome.peak_memory = cgroup.peak_memory();
  if (cgroup.oom_killed()) verdict_.oom_killed(scratch);
  if (cgroup.take_refused_forks()) verdict_.was_refused_a_fork();
  verdict_.filled_disk(scratch.shortage());
}

void Attempt::stop(Duration grace) {
  kill_time_ = std::min(kill_time_, steady_now() + grace);
  if (std::exchange(stopping_, true) || grace == Duration::zero()) return;
  sandbox_.signal(SIGTERM);
  // A process that has stopped itself would never see it.
  sandbox_.signal(SIGCONT);
}

// What a resident process prints is diagnostics: a job's stdout comes through its socket.
JobLog& Attempt::log_for(wire::Stream stream) { return resident_ || stream == wire::Stream::err ? err_ : out_; }

bool Attempt::read_pipe(wire::Stream stream) {
  const int pipe = sandbox_.pipe(stream);
  const auto count = pipe < 0 ? 0 : ::read(pipe, place_.buffer.data(), place_.buffer.size());
  if (count <= 0) return false;
  // The pipe was full. A larger one takes fewer turns to empty.
  if (count == (64_KiB).count) ::fcntl(pipe, F_SETPIPE_SZ, (1_MiB).count);
  record(log_for(stream), {place_.buffer.data(), static_cast<std::size_t>(count)});
  return true;
}

void Attempt::feed_resident() {
  if (resident_->has_more_to_send() && !resident_->send_more()) {
    reject_resident("the plugin broke the resident protocol: it shut its socket down");
  }
}

void Attempt::reject_resident(std::string why) {
  resident_spoiled_ = true;
  if (!answer_) verdict_.fail(Reason::exit, std::move(why));
  stop(Duration::zero());
}

bool Attempt::read_replies() {
  using enum resident::Reply::Kind;
  feed_resident();
  try {
    const auto count = ::recv(resident_->socket(), place_.buffer.data(), place_.buffer.size(), MSG_DONTWAIT);
    if (count < 0) return false;
    // It has shut its socket down; its exit or the timeout follows.
    if (count == 0) resident_spoiled_ = true;
    std::string_view rest(place_.buffer.data(), static_cast<std::size_t>(count));
    while (const auto reply = resident_->replies.next(rest)) {
      if (reply->kind == out || reply->kind == err) record(reply->kind == out ? out_ : err_, reply->bytes);
      if (reply->kind == done) answer_ = reply->exit_code;
      if (reply->kind == failed) {
        verdict_.fail(Reason::start_failed, printable(reply->bytes));
        stop(Duration::zero());
      }
    }
    return count > 0;
  } catch (const Error& violation) {
    if (violation.code != Code::invalid) throw;
    reject_resident(violation.what());
    return false;
  }
}

void Attempt::record(JobLog& log, std::string_view bytes) {
  last_output_ = steady_now();
  if (log.size() + size_of(bytes) <= inline_file_limit) {
    log.append(bytes);
  } else {
    const Channel::BlockingSection blocking(channel_);
    log.append(bytes);
  }
  if (!log.overflowed()) return;
  verdict_.flooded(log.name());
  if (!answer_ && !sandbox_.status()) stop(run_.kill_grace);
}

}  // namespace cordon::sandbox
