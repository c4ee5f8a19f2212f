// A lane's side towards the jobs stream.
#include "runner/nats/lane.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "runner/nats/result.hpp"
#include "runner/nats/streams.hpp"
#include "runner/nats/subjects.hpp"

namespace cordon::nats {
namespace {

constexpr std::int64_t most_pulled = 256;
constexpr std::size_t most_held_jobs = 10'000;
constexpr Bytes most_held_job_bytes = 64_MiB;

// Nobody else can tell: the sender may have gone before the key had a result.
void report_reused_key(const Delivery& job, std::string_view result) {
  try {
    const auto recorded = decode_result(result);
    if (recorded.digest == job.digest) return;
    console::notice("dropped a job of tenant {}: its key {} belongs to a different job", quoted(recorded.tenant),
                    quoted(job.key));
  } catch (const Error& failure) {
    console::notice("dropped the job with the key {}: {}", quoted(job.key), failure.what());
  }
}

}  // namespace

Lane::Lane(Broker& broker, client::Client& supervisor, const WorkOptions& options, std::string token)
    : broker_(broker),
      options_(options),
      token_(std::move(token)),
      tenant_(tenant_of_token(token_).value_or(printable(token_))),
      consumer_(broker, token_, options.ack_wait),
      queue_(supervisor, tenant_) {
  if (const auto tenant = tenant_of_token(token_); !tenant) bad_token_ = tenant.error();
}

void Lane::receive(const Message& message) {
  if (message.status != Status::ok) return consumer_.note_status(message.status);
  auto delivery = read_delivery(message);
  if (!delivery) return;
  consumer_.note_delivery();
  if (bad_token_) delivery->refusal = bad_token_;
  accept(std::move(*delivery));
}

void Lane::accept(Delivery delivery) {
  if (const auto twin = held_.find(delivery.key); twin != held_.end()) {
    auto& first = twin->second.delivery;
    // Another message with the same key comes back when the first has its result.
    if (first.local_key != delivery.local_key) return consumer_.hand_back(delivery.reply, consumer_.ack_wait());
    first.reply = std::move(delivery.reply);
    return;
  }
  if (stopping_) return consumer_.hand_back(delivery.reply);
  if (const auto early = delivery.not_before - wall_now(); early > 0s) {
    return consumer_.hand_back(delivery.reply, std::min<Duration>(early, 1h));
  }
  Held& job = held_[delivery.key];
  job.delivery = std::move(delivery);
  held_bytes_ += size_of(job.delivery.line);
  if (job.delivery.refusal) return fail(job, Reason::start_failed, *job.delivery.refusal);
  if (!job.delivery.may_have_result) return arrived_.push_back(&job);
  ++looking_up_;
  look_up(job);
}

// A job whose key has a result has run somewhere.
void Lane::look_up(Held& job) {
  broker_.request({result_lookup_subject(token_, to_token(job.delivery.key))}, [this, &job](const Message& answer) {
    if (answer.status == Status::silence && !stopping_) return look_up(job);
    --looking_up_;
    if (answer.status == Status::not_found) return arrived_.push_back(&job);
    if (answer.status == Status::ok) {
      report_reused_key(job.delivery, answer.body);
      consumer_.acknowledge(job.delivery.reply);
    } else {
      consumer_.hand_back(job.delivery.reply, stopping_ ? 0s : 1s);
      if (!stopping_) complaint_.make(missing_stream(results_stream).what());
    }
    release(job);
  });
}

void Lane::release(Held& job) {
  held_bytes_ -= size_of(job.delivery.line);
  held_.erase(held_.find(job.delivery.key));
}

void Lane::hand_back(Held& job) {
  consumer_.hand_back(job.delivery.reply, job.pause);
  release(job);
}

void Lane::hand_back_arrivals() {
  for (Held* job : std::exchange(arrived_, {})) hand_back(*job);
}

void Lane::report_progress() {
  if (steady_now() < next_report_ || !broker_.is_connected()) return;
  next_report_ = steady_now() + consumer_.ack_wait() / 4;
  // Short jobs need no report: most are new since the last round.
  for (auto& [key, job] : held_) {
    if (std::exchange(job.needs_reports, true)) consumer_.report_progress(job.delivery.reply);
  }
}

// Another host may have room for them.
void Lane::rest(const Error& cause) {
  hand_back_arrivals();
  resting_until_ = steady_now() + std::clamp<Duration>(cause.retry_after, 50ms, 5s);
  complaint_.make(fmt::format("leaving jobs in the stream: {}", cause.cause()));
}

void Lane::lose_supervisor(const Error& cause) {
  const auto now = steady_now();
  attached_ = false;
  next_attach_ = now + (cause.code == Code::forbidden ? 5s : 250ms);
  if (!supervisor_lost_) supervisor_lost_ = now;
  complaint_.make(fmt::format("not serving tenant {}: {}", quoted(tenant_), cause.what()));
  // In front, since a supervisor that refuses new jobs still replays these.
  for (const auto& [id, job] : std::exchange(submitted_, {})) arrived_.push_front(job);
  for (Held* job : std::exchange(ended_, {})) arrived_.push_front(job);
  // A job's id is safe to use only while the supervisor is the one that gave it.
  erasable_.clear();
  for (auto& [key, job] : held_) job.erasable = false;
  if (stopping_ || cause.code == Code::draining || now - *supervisor_lost_ > consumer_.ack_wait()) {
    hand_back_arrivals();
  }
}

void Lane::advance(Duration pace) {
  resend_results();
  report_progress();
  try {
    if (!bad_token_) use_supervisor(pace);
  } catch (const client::ConnectionLost&) {
    throw;
  } catch (const Error& failure) {
    lose_supervisor(failure);
  }
}

void Lane::pull(const Load& host) {
  free_workers_ = free_workers(room_, load(), host);
  if (stopping_ || steady_now() < resting_until_ || !unrecorded_.empty()) return;
  if (held_.size() >= most_held_jobs || held_bytes_ >= most_held_job_bytes || !ended_.empty()) return;
  if (bad_token_) return consumer_.pull(most_pulled - std::ssize(held_));
  if (!attached_) return;
  const auto wanted = stalled_since_ && room_.is_open ? 1 + free_workers_ : jobs_to_keep_queued(room_, load(), host);
  const auto queued = std::max<std::int64_t>(queue_.counts()[State::queued] - retrying_, 0);
  const auto missing = wanted - queued - looking_up_ - std::ssize(arrived_);
  // Each request and each submission has a price of its own.
  if (missing > 0 && missing >= std::min(wanted / 4, most_pulled)) consumer_.pull(std::min(missing, most_pulled));
}

void Lane::disown_jobs_before(Timestamp stream_created) {
  for (auto& [key, job] : held_) {
    if (job.delivery.published < stream_created) job.delivery.reply.clear();
  }
}

void Lane::stop() {
  stopping_ = true;
  next_review_ = next_attach_ = {};
}

Load Lane::load() { return {attached_ ? queue_.counts()[State::running] : 0, endings_.count(steady_now())}; }

Instant Lane::next_look() const { return attached_ && has_local_jobs() ? next_look_ : Instant::max(); }

bool Lane::is_idle() const {
  return held_.empty() && erasable_.empty() && !consumer_.is_pulling() && !consumer_.awaits_answer();
}

}  // namespace cordon::nats
