// The jobs of one tenant that the stream has delivered to this host, until each is acknowledged or returned.
#pragma once

#include <algorithm>
#include <deque>
#include <map>

#include "base/text.hpp"
#include "runner/nats/consumer.hpp"
#include "runner/nats/fleet_job.hpp"
#include "runner/nats/result.hpp"
#include "runner/nats/streams.hpp"
#include "runner/nats/subjects.hpp"

namespace cordon::nats {

struct HeldJob : Delivery {
  Bytes size = size_of(line);
  // The job's id on this host, once it is submitted.
  JobId id{};
  bool needs_progress_reports = false;
  // How long the stream is to keep the job after its return.
  Duration return_delay{};
};

class HeldJobs {
 public:
  HeldJobs(Broker& broker, Consumer& consumer) : broker_(broker), consumer_(consumer) {}

  // Returns the job if it is new here and due. The job keeps its address until it is acknowledged or returned.
  HeldJob* add(Delivery delivery) {
    const auto held = jobs_.find(delivery.key);
    if (held != jobs_.end() && held->second.local_key == delivery.local_key) {
      held->second.reply = std::move(delivery.reply);
    } else if (held != jobs_.end()) {
      // Another message with the same key comes back when the first has its result.
      consumer_.return_job(delivery.reply, consumer_.ack_wait());
    } else if (const auto early = delivery.not_before - wall_now(); early > 0s || stopping) {
      consumer_.return_job(delivery.reply, std::min<Duration>(early, 1h));
    } else {
      bytes_ += size_of(delivery.line);
      const auto key = delivery.key;
      return &jobs_.emplace(key, HeldJob{std::move(delivery)}).first->second;
    }
    return nullptr;
  }

  // Puts the job in `ready`, unless its key has a result, which means that the job has run somewhere.
  void look_up(HeldJob& job) {
    if (!job.may_have_result) return ready.push_back(&job);
    ++lookups_;
    broker_.request({lookup_subject(result_subject(consumer_.token(), job.key))}, [this, &job](const Message& answer) {
      --lookups_;
      if (answer.status == Status::not_found) return ready.push_back(&job);
      if (answer.status == Status::ok) return drop(job, answer.body);
      if (stopping) return return_job(job);
      if (answer.status == Status::timed_out) return look_up(job);
      warning_.print(missing_stream(results_stream).what());
      job.return_delay = 1s;
      return_job(job);
    });
  }

  void acknowledge(HeldJob& job) {
    consumer_.acknowledge(job.reply);
    erase(job);
  }
  void return_job(HeldJob& job) {
    consumer_.return_job(job.reply, job.return_delay);
    erase(job);
  }
  void return_ready() {
    for (HeldJob* job : std::exchange(ready, {})) return_job(*job);
  }
  // Leaves the jobs that this host's supervisor refuses to other hosts, which may have room.
  void back_off(const Error& refusal) {
    return_ready();
    no_pulls_until = steady_now() + std::clamp<Duration>(refusal.retry_after, 50ms, 5s);
    warning_.print(fmt::format("leaving jobs in the stream: {}", refusal.cause()));
  }

  void report_progress() {
    if (steady_now() < next_report_ || !broker_.is_connected()) return;
    next_report_ = steady_now() + consumer_.ack_wait() / 4;
    // Short jobs need no report: most are new since the last round.
    for (auto& [key, job] : jobs_) {
      if (std::exchange(job.needs_progress_reports, true)) consumer_.report_progress(job.reply);
    }
  }

  [[nodiscard]] std::int64_t count() const { return std::ssize(jobs_); }
  [[nodiscard]] std::int64_t unsubmitted() const { return lookups_ + std::ssize(ready); }
  [[nodiscard]] bool expects_more() const { return consumer_.is_pulling() || lookups_ > 0; }
  [[nodiscard]] bool has_room() const {
    return !stopping && steady_now() >= no_pulls_until && jobs_.size() < max_jobs && bytes_ < max_bytes;
  }

  // The jobs to submit to the supervisor, in order.
  std::deque<HeldJob*> ready;
  // While set, every job that has not started is returned.
  bool stopping = false;
  Instant no_pulls_until;

 private:
  static constexpr std::size_t max_jobs = 10'000;
  static constexpr Bytes max_bytes = 64_MiB;

  void erase(HeldJob& job) {
    bytes_ -= job.size;
    jobs_.erase(jobs_.find(job.key));
  }

  // A reused key is logged, since the job's sender may have gone before the key had a result.
  void drop(HeldJob& job, std::string_view result) {
    try {
      if (const auto recorded = decode_result(result); recorded.digest != job.digest) {
        console::notice("dropped a job of tenant {}: its key {} belongs to a different job", quoted(recorded.tenant),
                        quoted(job.key));
      }
    } catch (const Error& failure) {
      console::notice("dropped the job with the key {}: {}", quoted(job.key), failure.what());
    }
    acknowledge(job);
  }

  Broker& broker_;
  Consumer& consumer_;
  std::map<std::string, HeldJob> jobs_;
  Bytes bytes_;
  std::int64_t lookups_ = 0;
  Instant next_report_;
  RateLimitedWarning warning_;
};

}  // namespace cordon::nats
