// A lane's side towards the local supervisor.
#include <algorithm>

#include "runner/client/jobs.hpp"
#include "runner/nats/lane.hpp"
#include "runner/protocol/api_limits.hpp"

namespace cordon::nats {
namespace {

constexpr Duration review_interval = 500ms;
constexpr Duration leaving_review_interval = 100ms;
// Jobs that have waited this long with none ending go back, but for one that keeps the tenant's place in line.
constexpr Duration stall_time = 1s;
// Then that one is offered to the other hosts too.
constexpr Duration offer_time = 5s;
// A job that has not started within this, although a worker is free, waits for something else.
constexpr Duration start_time = 100ms;
constexpr Duration longest_pause = 30s;

bool was_cancelled_unstarted(const client::Record& record) {
  return record.state == State::cancelled && parse_json(record.text).at("attempts") == 0;
}

}  // namespace

void Lane::use_supervisor(Duration pace) {
  if (!attached_ && steady_now() < next_attach_) return;
  if (!attached_) attach();
  submit_arrivals();
  if (steady_now() >= next_review_) review_queue();
  if (has_local_jobs() && steady_now() >= next_look_ && ended_.empty()) collect(pace);
  encode_results();
  erase_recorded();
}

void Lane::attach() {
  queue_.attach();
  if (!ever_attached_) {
    // What an earlier bridge left unstarted is on its way to other hosts.
    const auto left = queue_.queued_among({});
    retrying_ = left.retrying;
    recall(left.unstarted);
  }
  room_ = queue_.room();
  attached_ = ever_attached_ = true;
  supervisor_lost_.reset();
  last_change_ = last_progress_ = steady_now();
}

bool Lane::has_local_jobs() const { return !submitted_.empty() || queue_.counts().unfinished() > 0; }

void Lane::submit_arrivals() {
  if (stopping_) return hand_back_arrivals();
  // Jobs arrive one by one, and each request costs the supervisor a commit.
  const auto enough = std::max<std::int64_t>(queue_.counts()[State::queued] / 4, 1);
  if (std::ssize(arrived_) < enough && (consumer_.is_pulling() || looking_up_ > 0) && steady_now() < next_look_) return;
  // A bad line undoes its whole request, so requests start small again after one.
  for (auto most = max_bulk_lines; !arrived_.empty();) {
    most = submit_first(most) ? std::min(2 * most, max_bulk_lines) : 1;
  }
}

// False if one of them can never be accepted.
bool Lane::submit_first(std::size_t most) {
  std::string lines;
  for (std::size_t i = 0; i < std::min(most, arrived_.size()); ++i) {
    const auto& line = arrived_[i]->delivery.line;
    if (size_of(lines) + size_of(line) >= max_job_size) break;
    lines.append(line).append("\n");
  }
  if (!has_local_jobs() && !stalled_since_) last_progress_ = steady_now();
  BulkAdmitted answer;
  try {
    answer = queue_.submit(lines);
  } catch (const Error& failure) {
    if (is_temporary(failure.code)) {
      rest(failure);
      return true;
    }
    if (failure.line == 0 || failure.code == Code::internal) throw;
    Held& job = *arrived_.at(failure.line - 1);
    std::erase(arrived_, &job);
    fail(job, Reason::start_failed, failure);
    return false;
  }

  last_change_ = steady_now();
  next_look_ = std::min(next_look_, last_change_ + 10ms);
  std::vector<Held*> known;
  for (const auto& admission : answer.jobs) {
    Held* job = arrived_.front();
    arrived_.pop_front();
    job->id = admission.id;
    submitted_[job->id] = job;
    if (admission.status != Admission::created) known.push_back(job);
  }
  catch_up(known);
  if (!answer.refused) return true;
  Held& refused = *arrived_.front();
  if (answer.refused->code == Code::quota_storage && room_.max_storage &&
      size_of(refused.delivery.line) > *room_.max_storage) {
    arrived_.pop_front();
    fail(refused, Reason::start_failed,
         error(Code::over_ceiling, "the job alone is over its tenant's max_storage of {}",
               to_string(*room_.max_storage)));
    return false;
  }
  rest(*answer.refused);
  return true;
}

// These were here before, and may have ended while nobody looked.
void Lane::catch_up(std::span<Held* const> jobs) {
  std::vector<JobId> handed_back;
  for (Held* job : jobs) {
    try {
      auto record = get_job(queue_.client(), job->id);
      if (was_cancelled_unstarted(record)) {
        recalled_.erase(job->id);
        handed_back.push_back(job->id);
      } else if (is_finished(record.state)) {
        finish(*job, std::move(record));
      }
    } catch (const Error& failure) {
      if (failure.code != Code::removed) throw;
      take_removal(*job, failure);
    }
  }
  revive(handed_back);
}

void Lane::revive(std::span<const JobId> ids) {
  try {
    queue_.act(client::Action::retry, ids);
  } catch (const Error& failure) {
    if (!is_temporary(failure.code)) throw;
    // A submit_rate may have let the first ones in.
    for (const JobId id : ids) {
      if (was_cancelled_unstarted(get_job(queue_.client(), id))) hand_back(*submitted_.extract(id).mapped());
    }
    rest(failure);
  }
}

void Lane::take_removal(Held& job, const Error& cause) {
  const bool was_cut_short = queue_.was_cancelled(job.delivery.line);
  submitted_.erase(job.id);
  if (!was_cut_short) return fail(job, Reason::runner_error, cause);
  held_bytes_ -= size_of(job.delivery.line);
  job.delivery.change_line_key();
  held_bytes_ += size_of(job.delivery.line);
  arrived_.push_back(&job);
}

// Whether its end only takes it off this host.
bool Lane::goes_back(const client::Record& record) {
  const bool is_unstarted = was_cancelled_unstarted(record);
  const bool is_cut_short = !is_unstarted && record.state == State::cancelled && recalled_.contains(record.id);
  // If it stayed, a later delivery would take it for one that an operator has cancelled.
  if (is_cut_short && !record.removed) queue_.act(client::Action::remove, {&record.id, 1});
  recalled_.erase(record.id);
  return is_unstarted || is_cut_short;
}

void Lane::collect(Duration pace) {
  std::int64_t ran = 0;
  for (auto& record : queue_.take_results()) {
    if (record.state != State::cancelled) ++ran;
    if (const auto found = submitted_.find(record.id); found != submitted_.end()) {
      finish(*found->second, std::move(record));
    } else {
      goes_back(record);
    }
  }
  const auto now = steady_now();
  const auto waiting = queue_.counts()[State::queued] - retrying_;
  if (ran > 0) {
    endings_.add(now, ran);
    last_change_ = now;
    stalled_since_.reset();
  }
  if (ran > 0 || (waiting <= 0 && !stalled_since_)) last_progress_ = now;
  // Looking costs more than a short job does. It can wait while jobs are in line, or have run for long.
  const auto for_backlog = std::min<Duration>(waiting * 100us, 25ms);
  next_look_ = now + std::clamp<Duration>(std::max((now - last_change_) / 8, for_backlog), 1ms, pace);
}

void Lane::finish(Held& job, client::Record record) {
  const bool is_returned = goes_back(record);
  submitted_.erase(job.id);
  if (is_returned) return hand_back(job);
  if (record.removed) {
    return fail(job, Reason::runner_error,
                error(Code::removed, "job {} was removed before its result was published", number(job.id)));
  }
  job.record = std::move(record);
  ended_.push_back(&job);
}

void Lane::review_queue() {
  const auto now = steady_now();
  next_review_ = now + review_interval;
  room_ = queue_.room();
  if (!has_local_jobs()) {
    retrying_ = 0;
    stalled_since_.reset();
    return;
  }
  const bool is_leaving = stopping_ || !room_.is_open;
  if (!is_leaving && now - last_progress_ < stall_time && now - last_change_ < stall_time && retrying_ == 0) return;

  std::vector<JobId> ids;
  ids.reserve(submitted_.size());
  for (const auto& [id, job] : submitted_) ids.push_back(id);
  const auto queued = queue_.queued_among(std::move(ids));
  retrying_ = queued.retrying;
  std::span<const JobId> surplus = queued.unstarted;
  if (is_leaving) {
    // Those at the front may start before the request arrives, and would then be cut short. They can run here.
    const auto imminent = static_cast<std::size_t>((endings_.count(now) + 1) / 2);
    next_review_ = now + leaving_review_interval;
    return recall(surplus.subspan(std::min(imminent, surplus.size())));
  }
  if (surplus.empty() && queue_.counts().unfinished() == 0) return find_vanished();
  if (surplus.empty() || now - last_progress_ < stall_time) {
    stalled_since_.reset();
    return;
  }
  relieve_stall(surplus);
}

void Lane::relieve_stall(std::span<const JobId> waiting) {
  const auto now = steady_now();
  if (!stalled_since_) stalled_since_ = now;
  Duration pause{};
  if (free_workers_ > 0) {
    next_review_ = now + start_time;
    if (now - last_change_ < start_time) return;
    // The stream gives out what was handed back first. A pause that grows lets the jobs behind these through.
    pause = std::clamp<Duration>(now - *stalled_since_, stall_time, longest_pause);
  }
  recall(waiting.subspan(1), pause);
  if (now - last_progress_ < offer_time) return;
  recall(waiting.first(1));
  last_progress_ = now - stall_time;
  next_review_ = now + review_interval;
  // Their turn comes first: JetStream serves the oldest request.
  resting_until_ = now + 100ms;
}

// The batch has nothing left to end, so what this lane still waits for was removed before it was read.
void Lane::find_vanished() {
  std::vector<Held*> jobs;
  jobs.reserve(submitted_.size());
  for (const auto& [id, job] : submitted_) jobs.push_back(job);
  catch_up(jobs);
}

// They are handed back when their cancellation shows among the results.
void Lane::recall(std::span<const JobId> ids, Duration pause) {
  for (const JobId id : ids) {
    if (const auto found = submitted_.find(id); found != submitted_.end()) found->second->pause = pause;
  }
  recalled_.insert(ids.begin(), ids.end());
  queue_.act(client::Action::cancel, ids);
  next_look_ = {};
}

}  // namespace cordon::nats
