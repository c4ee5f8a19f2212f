// A lane's side towards the results stream.
#include "runner/nats/lane.hpp"
#include "runner/nats/result.hpp"
#include "runner/nats/subjects.hpp"
#include "runner/protocol/api_limits.hpp"

namespace cordon::nats {
namespace {

constexpr Bytes most_recording_bytes = 8_MiB;
constexpr Duration resend_pause = 250ms;
// Erasing makes the supervisor rewrite its journal, so it is done for many jobs at once.
constexpr Duration erasure_interval = 2s;
// A smaller job takes no more room than the row that keeps its key.
constexpr Bytes small_job = 1_KiB;

bool has_contents(const client::Record& record) {
  return !record.outputs.empty() || record.logs[0].size + record.logs[1].size > Bytes{};
}

}  // namespace

void Lane::encode_results() {
  while (!ended_.empty() && recording_bytes_ < most_recording_bytes) {
    Held& job = *ended_.front();
    try {
      auto result = encode_result(queue_.client(), *job.record,
                                  {tenant_, job.delivery.key, job.delivery.digest, options_.host}, broker_.max_body());
      job.erasable = result.is_whole && (has_contents(*job.record) || size_of(job.delivery.line) > small_job);
      start_recording(job, std::move(result.body));
    } catch (const Error& failure) {
      if (failure.code != Code::removed) throw;
      fail(job, Reason::runner_error, failure);
    }
    ended_.pop_front();
  }
}

void Lane::fail(Held& job, Reason reason, const Error& cause) {
  start_recording(job, encode_failure(reason, cause, {tenant_, job.delivery.key, job.delivery.digest, options_.host}));
}

void Lane::start_recording(Held& job, std::string result) {
  job.record.reset();
  job.result = std::move(result);
  recording_bytes_ += size_of(job.result);
  send_result(job);
}

void Lane::send_result(Held& job) {
  // The first result under a key stands, whichever host it is from, for as long as the stream keeps it.
  const Header only_if_first{"Nats-Expected-Last-Subject-Sequence", "0"};
  broker_.request({result_subject(token_, to_token(job.delivery.key)), job.result, only_if_first},
                  [this, &job](const Message& receipt) { take_receipt(job, receipt); });
}

void Lane::take_receipt(Held& job, const Message& receipt) {
  const ApiAnswer answer(receipt);
  if (answer.fault != ApiAnswer::none && answer.fault != ApiAnswer::subject_taken) {
    const bool is_full = answer.fault == ApiAnswer::not_stored;
    complaint_.make(fmt::format("cannot record results in {}: {}{}", results_stream, answer.description,
                                is_full ? "; raise it with `cordon-nats setup --results-size`" : ""));
    if (unrecorded_.empty()) next_resend_ = steady_now() + resend_pause;
    return unrecorded_.push_back(&job);
  }
  consumer_.acknowledge(job.delivery.reply);
  if (job.erasable && !options_.keep_local) {
    if (erasable_.empty()) next_erasure_ = steady_now() + erasure_interval;
    erasable_.push_back(job.id);
  }
  recording_bytes_ -= size_of(job.result);
  release(job);
}

void Lane::resend_results() {
  if (steady_now() < next_resend_) return;
  for (Held* job : std::exchange(unrecorded_, {})) send_result(*job);
}

void Lane::erase_recorded() {
  if (erasable_.empty() || (steady_now() < next_erasure_ && erasable_.size() < max_page_jobs && !stopping_)) return;
  queue_.act(client::Action::remove, std::exchange(erasable_, {}));
}

}  // namespace cordon::nats
