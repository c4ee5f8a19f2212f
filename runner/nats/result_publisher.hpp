// Records the results of one tenant's jobs in the results stream, and only then acknowledges the jobs.
#pragma once

#include "runner/nats/bridge.hpp"
#include "runner/nats/held_jobs.hpp"
#include "runner/nats/local_queue.hpp"
#include "runner/protocol/api_limits.hpp"

namespace cordon::nats {

class ResultPublisher {
 public:
  ResultPublisher(Broker& broker, const WorkOptions& options, std::string token, HeldJobs& held, LocalQueue& queue)
      : broker_(broker), options_(options), token_(std::move(token)), held_(held), queue_(queue) {}

  void add(HeldJob& job, client::Record record) { ended_.emplace_back(&job, std::move(record)); }
  // Publishes the failure of a job that has no record on this host.
  void add_failure(HeldJob& job, Reason reason, const Error& cause) {
    publish(job, {encode_failure(reason, cause, label(job))});
  }

  // Reads the ended jobs' contents from the supervisor, and deletes those that are recorded. Throws its Error.
  void advance() {
    for (; !ended_.empty() && sending_bytes_ < max_sending_bytes; ended_.pop_front()) {
      const auto& [job, record] = ended_.front();
      try {
        auto result = encode_result(queue_.client(), record, label(*job), broker_.max_body());
        const bool is_large = record.logs[0].size + record.logs[1].size > Bytes{} || job->size > small_job;
        const bool remove = result.is_whole && !options_.keep_local && (is_large || !record.outputs.empty());
        publish(*job, {std::move(result.body), remove});
      } catch (const Error& failure) {
        if (failure.code != Code::removed) throw;
        add_failure(*job, Reason::runner_error, failure);
      }
    }
    if (removable_.empty()) next_removal_ = steady_now() + removal_interval;
    if (steady_now() < next_removal_ && removable_.size() < max_page_jobs && !held_.stopping) return;
    queue_.act(client::Action::remove, std::exchange(removable_, {}));
  }

  void resend_refused() {
    if (steady_now() < next_resend_) return;
    for (HeldJob* job : std::exchange(refused_, {})) send(*job);
  }

  // A job's id is safe to use only while the supervisor is the one that gave it. Unread jobs become ready again.
  void forget_ids() {
    for (const auto& [job, record] : std::exchange(ended_, {})) held_.ready.push_front(job);
    for (auto& [job, result] : sending_) result.remove_local = false;
    removable_.clear();
  }

  [[nodiscard]] bool has_unread_jobs() const { return !ended_.empty(); }
  [[nodiscard]] bool has_backlog() const { return !ended_.empty() || !refused_.empty(); }
  [[nodiscard]] bool has_jobs_to_remove() const { return !removable_.empty(); }

 private:
  struct Unrecorded {
    std::string body;
    bool remove_local = false;
  };

  static constexpr Bytes max_sending_bytes = 8_MiB;
  static constexpr Duration resend_pause = 250ms;
  // Deleting makes the supervisor rewrite its journal, so it is done for many jobs at once.
  static constexpr Duration removal_interval = 2s;
  // A smaller job takes no more room than the row that keeps its key.
  static constexpr Bytes small_job = 1_KiB;

  ResultLabel label(const HeldJob& job) const { return {queue_.tenant(), job.key, job.digest, options_.host}; }

  void publish(HeldJob& job, Unrecorded result) {
    sending_bytes_ += size_of(result.body);
    sending_[&job] = std::move(result);
    send(job);
  }

  void send(HeldJob& job) {
    broker_.request({result_subject(token_, job.key), sending_.at(&job).body, only_if_first},
                    [this, &job](const Message& receipt) { take_receipt(job, ApiAnswer(receipt)); });
  }

  void take_receipt(HeldJob& job, const ApiAnswer& answer) {
    if (answer.fault != ApiAnswer::none && answer.fault != ApiAnswer::subject_taken) {
      const bool is_full = answer.fault == ApiAnswer::not_stored;
      warning_.print(fmt::format("cannot record results in {}: {}{}", results_stream, answer.description,
                                 is_full ? "; raise it with `cordon-nats setup --results-size`" : ""));
      if (refused_.empty()) next_resend_ = steady_now() + resend_pause;
      return refused_.push_back(&job);
    }
    const auto result = sending_.extract(&job);
    sending_bytes_ -= size_of(result.mapped().body);
    if (result.mapped().remove_local) removable_.push_back(job.id);
    held_.acknowledge(job);
  }

  Broker& broker_;
  const WorkOptions& options_;
  std::string token_;
  HeldJobs& held_;
  LocalQueue& queue_;
  std::deque<std::pair<HeldJob*, client::Record>> ended_;
  std::map<HeldJob*, Unrecorded> sending_;
  Bytes sending_bytes_;
  std::vector<HeldJob*> refused_;
  std::vector<JobId> removable_;
  Instant next_resend_;
  Instant next_removal_;
  RateLimitedWarning warning_;
};

}  // namespace cordon::nats
