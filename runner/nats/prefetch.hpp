// Decides how many of a tenant's jobs wait on this host: enough to keep its workers busy, and none that another host
// could start sooner. Jobs beyond that are recalled.
#pragma once

#include "runner/nats/submitted_jobs.hpp"

namespace cordon::nats {

// The fleet jobs on this host, of one tenant or of all.
struct Load {
  std::int64_t running = 0;
  std::int64_t just_ended = 0;
};

class Prefetch {
 public:
  Prefetch(HeldJobs& held, LocalQueue& queue, SubmittedJobs& submitted)
      : held_(held), queue_(queue), submitted_(submitted) {}

  void count_endings(std::int64_t jobs) {
    const auto now = steady_now();
    if (jobs > 0) {
      endings_.emplace_back(now, jobs);
      stalled_since_.reset();
    }
    if (jobs > 0 || (queue_.waiting() == 0 && !stalled_since_)) last_progress_ = now;
    just_ended_ += jobs;
    for (; !endings_.empty() && endings_.front().first + window < now; endings_.pop_front()) {
      just_ended_ -= endings_.front().second;
    }
  }

  [[nodiscard]] Load load() const { return {queue_.counts()[State::running], just_ended_}; }

  // How many jobs should be queued here.
  std::int64_t wanted(const Load& host) {
    const auto& room = queue_.room();
    const Load own = load();
    free_workers_ = std::max<std::int64_t>(std::min(room.workers - host.running, room.max_running - own.running), 0);
    if (!room.is_open) return 0;
    if (stalled_since_) return 1 + free_workers_;
    const auto slots = std::min(room.workers, room.max_running);
    // A tenant that prefetches never leaves a worker free, so each other tenant queues a job to get its share.
    const std::int64_t for_share = host.just_ended > own.just_ended && own.running < slots ? 1 : 0;
    // That every slot's job has just ended says nothing about how long jobs take.
    const auto ahead = std::max<std::int64_t>(own.just_ended - slots, 0);
    return std::min(std::max(free_workers_, for_share) + ahead, room.max_queued);
  }

  // Recalls the jobs that wait in vain. Throws the supervisor's Error.
  void review() {
    const auto now = steady_now();
    if (now < next_review_) return;
    next_review_ = now + review_interval;
    queue_.read_room();
    const bool is_leaving = held_.stopping || !queue_.room().is_open;
    const bool is_busy = now - std::min(last_progress_, submitted_.last_change()) < stall_time;
    if (is_busy && !is_leaving && !queue_.has_retries()) return;

    const auto unstarted = queue_.unstarted_among(submitted_.ids());
    if (is_leaving && !submitted_.empty()) {
      next_review_ = now + start_time;
      return submitted_.recall(unstarted);
    }
    if (!unstarted.empty() && now - last_progress_ >= stall_time) return relieve_stall(unstarted);
    stalled_since_.reset();
    // With nothing left to end in the batch, a job that is still awaited was removed before it was read.
    if (queue_.counts().unfinished() == 0) submitted_.catch_up(submitted_.ids());
  }

  void restart_clock() {
    last_progress_ = steady_now();
    next_review_ = {};
  }

 private:
  // As many jobs as ended within this time can be prefetched, and will start within as long.
  static constexpr Duration window = 250ms;
  static constexpr Duration review_interval = 500ms;
  // Jobs that have waited this long with none ending are recalled, but for one that keeps the tenant's share.
  static constexpr Duration stall_time = 1s;
  // After this time, that last job is offered to the other hosts too.
  static constexpr Duration offer_time = 5s;
  // A job that has not started within this time, although a worker is free, waits for something else.
  static constexpr Duration start_time = 100ms;
  static constexpr Duration longest_return_delay = 30s;

  void relieve_stall(std::span<const JobId> unstarted) {
    const auto now = steady_now();
    if (!stalled_since_) stalled_since_ = now;
    Duration delay{};
    if (free_workers_ > 0) {
      next_review_ = now + start_time;
      if (now - submitted_.last_change() < start_time) return;
      // The stream gives out returned jobs first. A delay that grows lets the jobs behind them through.
      delay = std::clamp<Duration>(now - *stalled_since_, stall_time, longest_return_delay);
    }
    submitted_.recall(unstarted.subspan(1), delay);
    if (now - last_progress_ < offer_time) return;
    submitted_.recall(unstarted.first(1));
    last_progress_ = now - stall_time;
    next_review_ = now + review_interval;
    // JetStream serves the oldest request, so this pause lets the other hosts go first.
    held_.no_pulls_until = now + 100ms;
  }

  HeldJobs& held_;
  LocalQueue& queue_;
  SubmittedJobs& submitted_;
  std::deque<std::pair<Instant, std::int64_t>> endings_;
  std::int64_t just_ended_ = 0;
  std::int64_t free_workers_ = 0;
  // Set while jobs wait here and none ends.
  std::optional<Instant> stalled_since_;
  // When the local queue was last empty, or a job ended.
  Instant last_progress_;
  Instant next_review_;
};

}  // namespace cordon::nats
