// One tenant's part of the jobs stream. All hosts share its JetStream consumer, and no tenant waits behind another.
#pragma once

#include "runner/nats/broker.hpp"
#include "runner/nats/rate_limited_warning.hpp"

namespace cordon::nats {

class Consumer {
 public:
  // `ack_wait` counts only if the consumer has to be created.
  Consumer(Broker& broker, std::string token, Duration ack_wait);

  // To be called before the first pull, and whenever the stream may have been replaced.
  void set_stream_id(const std::string& id);
  // Asks for that many jobs, unless an earlier request is still open. They come to the broker's on_message.
  void pull(std::int64_t jobs);
  void note_delivery();
  // Takes a status from the inbox that is named after the tenant.
  void note_status(Status status);
  // Whether jobs may still come.
  [[nodiscard]] bool is_pulling() const { return requested_ > 0 && steady_now() < pull_ends_; }
  // Whether no job and no answer is on its way to this object.
  [[nodiscard]] bool is_idle() const { return !is_pulling() && !checking_; }

  // Answers to a delivery's reply subject. If an answer is lost, the job is delivered again.
  void acknowledge(const std::string& reply) { broker_.publish({reply, "+ACK"}); }
  void report_progress(const std::string& reply) { broker_.publish({reply, "+WPI"}); }
  void return_job(const std::string& reply, Duration delay = {});

  // After this time without a report, a job goes to another host.
  [[nodiscard]] Duration ack_wait() const { return ack_wait_; }
  [[nodiscard]] const std::string& token() const { return token_; }

 private:
  void check_existence();
  void create();
  void take_description(const ApiAnswer& answer);

  Broker& broker_;
  std::string token_;
  std::optional<std::string> stream_id_;
  std::string name_;
  Duration ack_wait_;
  bool exists_ = false;
  bool checking_ = false;
  Instant next_check_;
  std::int64_t requested_ = 0;
  Instant pull_ends_;
  RateLimitedWarning warning_;
};

}  // namespace cordon::nats
