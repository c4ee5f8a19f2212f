// Submits one tenant's held jobs to the supervisor, and follows them until they end. Calls throw the supervisor's
// Error.
#pragma once

#include <ranges>

#include "runner/client/jobs.hpp"
#include "runner/nats/result_publisher.hpp"

namespace cordon::nats {

class SubmittedJobs {
 public:
  SubmittedJobs(HeldJobs& held, LocalQueue& queue, ResultPublisher& results)
      : held_(held), queue_(queue), results_(results) {}

  void submit_ready() {
    if (held_.stopping) return held_.return_ready();
    // Jobs arrive one by one, and each request costs the supervisor a commit.
    const bool are_few = std::ssize(held_.ready) < queue_.counts()[State::queued] / 4;
    if (are_few && held_.expects_more() && steady_now() < next_poll_) return;
    // A bad line undoes its whole request, so requests start small again after one.
    for (auto count = max_bulk_lines; !held_.ready.empty();) {
      count = submit_first(count) ? std::min(2 * count, max_bulk_lines) : 1;
    }
  }

  // Passes on the jobs that have ended, if a poll is due, and returns how many of them ran.
  std::int64_t poll(Duration longest_interval) {
    if (steady_now() < next_poll() || results_.has_unread_jobs()) return 0;
    std::int64_t ran = 0;
    for (auto& record : queue_.take_results()) {
      if (record.state != State::cancelled) ++ran;
      finish(std::move(record));
    }
    const auto now = steady_now();
    if (ran > 0) last_change_ = now;
    // A poll costs more than a short job does. It can wait while jobs are queued, or have run for long.
    const auto for_backlog = std::min<Duration>(queue_.waiting() * 100us, 25ms);
    next_poll_ = now + std::clamp<Duration>(std::max((now - last_change_) / 8, for_backlog), 1ms, longest_interval);
    return ran;
  }

  // The jobs return to the stream when their cancellation shows among the results. One that has just started
  // goes on, so a cancelled job that has run was always cancelled by a user.
  void recall(std::span<const JobId> ids, Duration return_delay = {}) {
    for (const JobId id : ids) {
      if (const auto found = jobs_.find(id); found != jobs_.end()) found->second->return_delay = return_delay;
    }
    queue_.recall(ids);
    next_poll_ = {};
  }

  // Reads the records of jobs that may have ended, or been removed, without showing among the results.
  void catch_up(std::span<const JobId> ids) {
    std::vector<JobId> returned_earlier;
    for (const JobId id : ids) {
      try {
        auto record = get_job(queue_.client(), id);
        if (was_cancelled_unstarted(record)) {
          returned_earlier.push_back(id);
        } else if (is_finished(record.state)) {
          finish(std::move(record));
        }
      } catch (const Error& failure) {
        if (failure.code != Code::removed) throw;
        take_removal(id, failure);
      }
    }
    queue_again(returned_earlier);
  }

  // The jobs become ready again, in front, since a supervisor that refuses new jobs still replays these.
  void forget_ids() {
    for (const auto& [id, job] : std::exchange(jobs_, {})) held_.ready.push_front(job);
  }

  [[nodiscard]] std::vector<JobId> ids() const {
    const auto keys = std::views::keys(jobs_);
    return {keys.begin(), keys.end()};
  }
  [[nodiscard]] bool empty() const { return jobs_.empty() && queue_.counts().unfinished() == 0; }
  [[nodiscard]] Instant next_poll() const { return empty() ? Instant::max() : next_poll_; }
  // When a job was last submitted, or ended.
  [[nodiscard]] Instant last_change() const { return last_change_; }

 private:
  static bool was_cancelled_unstarted(const client::Record& record) {
    return record.state == State::cancelled && parse_json(record.text).at("attempts") == 0;
  }

  // Returns false if one of the jobs can never be accepted.
  bool submit_first(std::size_t count) {
    auto& ready = held_.ready;
    std::string lines;
    for (const HeldJob* job : ready | std::views::take(count)) {
      if (size_of(lines) + size_of(job->line) >= max_job_size) break;
      lines.append(job->line).append("\n");
    }
    BulkAdmitted answer;
    try {
      answer = queue_.submit(lines);
    } catch (const Error& failure) {
      if (failure.line != 0 && is_mistake(failure.code)) return reject(failure.line - 1, failure);
      if (!is_temporary(failure.code)) throw;
      answer.refused = failure;
    }
    last_change_ = steady_now();
    next_poll_ = std::min(next_poll_, last_change_ + 10ms);
    std::vector<JobId> replayed;
    for (const auto& [id, status] : answer.jobs) {
      ready.front()->id = id;
      jobs_[id] = ready.front();
      ready.pop_front();
      if (status != Admission::created) replayed.push_back(id);
    }
    catch_up(replayed);
    if (!answer.refused) return true;
    const auto most = queue_.room().max_storage;
    if (answer.refused->code == Code::quota_storage && most && !ready.empty() && ready.front()->size > *most) {
      return reject(
          0, error(Code::over_ceiling, "the job alone is over its tenant's max_storage of {}", to_string(*most)));
    }
    held_.back_off(*answer.refused);
    return true;
  }

  bool reject(std::size_t position, const Error& cause) {
    HeldJob* job = held_.ready.at(position);
    std::erase(held_.ready, job);
    results_.add_failure(*job, Reason::start_failed, cause);
    return false;
  }

  void queue_again(std::span<const JobId> ids) {
    try {
      queue_.act(client::Action::retry, ids);
    } catch (const Error& failure) {
      if (!is_temporary(failure.code)) throw;
      // A submit_rate may have let the first ones in.
      for (const JobId id : ids) {
        if (was_cancelled_unstarted(get_job(queue_.client(), id))) held_.return_job(*jobs_.extract(id).mapped());
      }
      held_.back_off(failure);
    }
  }

  // A job that was recalled and then removed runs under a new local key.
  void take_removal(JobId id, const Error& cause) {
    const bool was_cancelled = queue_.was_cancelled(jobs_.at(id)->line);
    HeldJob& job = *jobs_.extract(id).mapped();
    if (!was_cancelled) return results_.add_failure(job, Reason::runner_error, cause);
    job.change_line_key();
    held_.ready.push_back(&job);
  }

  void finish(client::Record record) {
    const auto found = jobs_.extract(record.id);
    if (!found) return;
    HeldJob& job = *found.mapped();
    if (was_cancelled_unstarted(record)) return held_.return_job(job);
    if (!record.removed) return results_.add(job, std::move(record));
    results_.add_failure(job, Reason::runner_error,
                         error(Code::removed, "job {} was removed before its result was published", number(job.id)));
  }

  HeldJobs& held_;
  LocalQueue& queue_;
  ResultPublisher& results_;
  std::map<JobId, HeldJob*> jobs_;
  Instant last_change_;
  Instant next_poll_;
};

}  // namespace cordon::nats
