#include "runner/nats/consumer.hpp"

#include "runner/nats/streams.hpp"
#include "runner/nats/subjects.hpp"

namespace cordon::nats {
namespace {

// A request cannot be withdrawn, so it must not outlast by much the room that it was made for.
constexpr Duration pull_expiry = 500ms;
constexpr Duration pull_answer_time = 1s;
constexpr Duration check_pause = 250ms;
// After this time the server forgets the consumer of a tenant that has gone. Its jobs stay.
constexpr Duration consumer_expiry = 24h;

}  // namespace

Consumer::Consumer(Broker& broker, std::string token, Duration ack_wait)
    : broker_(broker), token_(std::move(token)), ack_wait_(ack_wait) {}

void Consumer::set_stream_id(const std::string& id) {
  if (stream_id_ == id) return;
  // If this host was held up while it created the consumer, that is now in the new stream, and blocks the right one.
  if (stream_id_) broker_.publish({consumer_subject("DELETE", name_)}, broker_.inbox(token_));
  stream_id_ = id;
  name_ = consumer_name(token_, id);
  exists_ = false;
}

void Consumer::pull(std::int64_t jobs) {
  if (is_pulling() || !broker_.is_connected()) return;
  // In a cluster, a consumer that has gone says nothing.
  if (std::exchange(requested_, 0) > 0) exists_ = false;
  if (!exists_) return check_existence();
  if (jobs <= 0) return;
  broker_.publish({consumer_subject("MSG.NEXT", name_), to_json({{"batch", jobs}, {"expires", pull_expiry / 1ns}})},
                  broker_.inbox(token_));
  requested_ = jobs;
  pull_ends_ = steady_now() + pull_expiry + pull_answer_time;
}

void Consumer::note_delivery() {
  if (requested_ > 0) --requested_;
}

void Consumer::note_status(Status status) {
  requested_ = 0;
  if (status != Status::expired) exists_ = false;
}

void Consumer::return_job(const std::string& reply, Duration delay) {
  broker_.publish({reply, delay > 0s ? "-NAK " + to_json({{"delay", delay / 1ns}}) : "-NAK"});
}

void Consumer::check_existence() {
  if (checking_ || steady_now() < next_check_) return;
  checking_ = true;
  broker_.request({consumer_subject("INFO", name_)}, [this](const Message& described) {
    const ApiAnswer answer(described);
    if (answer.fault != ApiAnswer::no_consumer) return take_description(answer);
    // The consumer may be missing because its stream was replaced.
    broker_.request({stream_subject("INFO", jobs_stream)}, [this](const Message& message) {
      const ApiAnswer info(message);
      if (info.fault != ApiAnswer::none) return take_description(info);
      if (stream_id(info) == stream_id_) return create();
      checking_ = false;
      next_check_ = steady_now() + check_pause;
    });
  });
}

void Consumer::create() {
  const JsonObject config{{"durable_name", name_},
                          {"filter_subject", job_subject(token_)},
                          {"deliver_policy", "all"},
                          {"ack_policy", "explicit"},
                          {"ack_wait", ack_wait_ / 1ns},
                          // A returned job counts as delivered, and one with a delay as pending.
                          {"max_deliver", -1},
                          {"max_ack_pending", -1},
                          {"max_waiting", 10'000},
                          {"inactive_threshold", consumer_expiry / 1ns}};
  broker_.request(
      {consumer_subject("DURABLE.CREATE", name_), to_json({{"stream_name", jobs_stream}, {"config", config}})},
      [this](const Message& created) { take_description(ApiAnswer(created)); });
}

void Consumer::take_description(const ApiAnswer& answer) {
  checking_ = false;
  next_check_ = steady_now() + check_pause;
  if (answer.fault != ApiAnswer::none) {
    return warning_.print(fmt::format("cannot pull from {}: {}", job_subject(token_), answer.description));
  }
  exists_ = true;
  const std::chrono::nanoseconds wait(answer.fields.at("config").at("ack_wait").to_number<std::int64_t>());
  ack_wait_ = std::chrono::floor<Duration>(wait);
}

}  // namespace cordon::nats
