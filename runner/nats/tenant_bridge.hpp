// Carries one tenant's jobs from the stream to the local supervisor, and their results back:
//
//   Consumer -> HeldJobs -> SubmittedJobs -> ResultPublisher
//
// A job is acknowledged only once a result is recorded. Before that, it can always be returned to the stream.
#pragma once

#include "runner/nats/prefetch.hpp"

namespace cordon::nats {

class TenantBridge {
 public:
  TenantBridge(Broker& broker, client::Client& supervisor, const WorkOptions& options, const std::string& token)
      : tenant_(tenant_of_token(token)),
        consumer_(broker, token, options.ack_wait),
        queue_(supervisor, tenant_.value_or(printable(token))),
        held_(broker, consumer_),
        results_(broker, options, token, held_, queue_) {}

  // Takes a job, or the status of the request for jobs.
  void receive(const Message& message) {
    if (message.status != Status::ok) return consumer_.note_status(message.status);
    auto delivery = read_delivery(message);
    if (!delivery) return;
    last_seen = steady_now();
    consumer_.note_delivery();
    HeldJob* job = held_.add(std::move(*delivery));
    if (job == nullptr) return;
    if (!tenant_) job->refusal = tenant_.error();
    job->refusal ? results_.add_failure(*job, Reason::start_failed, *job->refusal) : held_.look_up(*job);
  }

  // Does what is due. Throws ConnectionLost, which concerns every tenant.
  void advance(Duration longest_poll_interval) {
    results_.resend_refused();
    held_.report_progress();
    if (!tenant_ || (!attached_ && steady_now() < next_attach_)) return;
    try {
      if (!attached_) attach();
      submitted_.submit_ready();
      prefetch_.review();
      prefetch_.count_endings(submitted_.poll(longest_poll_interval));
      results_.advance();
    } catch (const client::ConnectionLost&) {
      throw;
    } catch (const Error& failure) {
      detach(failure);
    }
  }

  // The jobs are submitted again when the supervisor is back. That is a replay, unless it has lost its state.
  void detach(const Error& cause) {
    const auto now = steady_now();
    if (std::exchange(attached_, false)) detached_at_ = now;
    next_attach_ = now + (cause.code == Code::forbidden ? 5s : 250ms);
    warning_.print(fmt::format("not serving tenant {}: {}", quoted(queue_.tenant()), cause.what()));
    submitted_.forget_ids();
    results_.forget_ids();
    if (held_.stopping || cause.code == Code::draining || now - detached_at_ > consumer_.ack_wait()) {
      held_.return_ready();
    }
  }

  void pull(const Load& host) {
    const auto wanted = prefetch_.wanted(host);
    if (!held_.has_room() || results_.has_backlog()) return;
    if (!tenant_) return consumer_.pull(max_pull - held_.count());
    const auto missing = std::min(wanted - queue_.waiting() - held_.unsubmitted(), max_pull);
    // Each request and each submission has a fixed cost, so few jobs are not worth one.
    if (attached_ && missing > 0 && missing >= std::min(wanted / 4, max_pull)) consumer_.pull(missing);
  }

  void set_stream_id(const std::string& id) { consumer_.set_stream_id(id); }

  // From now on, every job that has not started is returned.
  void stop() {
    held_.stopping = true;
    prefetch_.restart_clock();
    next_attach_ = {};
  }

  [[nodiscard]] Load load() const { return attached_ ? prefetch_.load() : Load{}; }
  [[nodiscard]] Instant next_poll() const { return attached_ ? submitted_.next_poll() : Instant::max(); }
  [[nodiscard]] std::int64_t held() const { return held_.count(); }
  // Whether no job and no handler depends on this object.
  [[nodiscard]] bool is_idle() const { return held() == 0 && !results_.has_jobs_to_remove() && consumer_.is_idle(); }

  // When the stream last had a job of the tenant's.
  Instant last_seen;

 private:
  static constexpr std::int64_t max_pull = 256;

  void attach() {
    queue_.attach();
    // The jobs that an earlier bridge left unstarted are on their way to other hosts.
    if (!ever_attached_) submitted_.recall(queue_.unstarted_among({}));
    attached_ = ever_attached_ = true;
    prefetch_.restart_clock();
  }

  // An error if the token names no tenant. Its jobs then get failed results.
  Result<std::string> tenant_;
  Consumer consumer_;
  LocalQueue queue_;
  HeldJobs held_;
  ResultPublisher results_;
  SubmittedJobs submitted_{held_, queue_, results_};
  Prefetch prefetch_{held_, queue_, submitted_};
  bool attached_ = false;
  bool ever_attached_ = false;
  Instant detached_at_;
  Instant next_attach_;
  RateLimitedWarning warning_;
};

}  // namespace cordon::nats
