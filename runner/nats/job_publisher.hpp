// Gets the jobs of one `submit` into the stream, through outages and full streams. A job goes by its index.
#pragma once

#include <set>

#include "runner/client/console.hpp"
#include "runner/nats/awaited_results.hpp"
#include "runner/nats/stream_room.hpp"
#include "runner/nats/streams.hpp"

namespace cordon::nats {

class JobPublisher {
 public:
  // No other request may be open, since the constructor asks what the login is permitted.
  JobPublisher(Broker& broker, const batch::JobSource& source, const SendOptions& options, Report& report,
               AwaitedResults& awaited)
      : broker_(broker),
        source_(source),
        options_(options),
        report_(report),
        awaited_(awaited),
        token_(to_token(options.tenant)),
        room_wait_(options.when_full),
        may_read_limits_(broker.call_if_permitted({stream_subject("INFO", jobs_stream)})),
        may_inspect_(may_read_limits_ &&
                     broker.call_if_permitted({stream_subject("MSG.GET", jobs_stream), R"({"seq":1})"}) &&
                     broker.call_if_permitted({consumer_subject("INFO", token_)})),
        may_claim_(may_read_claims()) {}

  void publish(JobMessage job) {
    const auto step = job.may_have_result ? Step::look_up_result : Step::publish;
    send(add({std::move(job), step}));
  }

  // Sends a copy of a job that the stream has confirmed, and then lost.
  void publish_again(const JobMessage& job) {
    if (unconfirmed_.contains(job.index)) return;
    --confirmed_;
    send_copy(add({job}));
  }

  // Tries again with the jobs that had to wait.
  void retry() {
    if (!needing_room_.empty()) return update_room();
    if (postponed_.empty() || steady_now() < resume_at_) return;
    // One job is sent to see whether there is room. If there is, the others follow.
    resume_at_ = steady_now() + retry_pause;
    const auto count = std::exchange(has_room_, false) ? postponed_.size() : 1;
    for (std::size_t i = 0; i < count; ++i) send(postponed_.extract(postponed_.begin()).value());
  }

  [[nodiscard]] bool takes_more() const {
    return needing_room_.empty() && postponed_.empty() && unconfirmed_.size() < max_unconfirmed &&
           unconfirmed_bytes_ < max_unconfirmed_bytes;
  }
  [[nodiscard]] bool is_idle() const { return unconfirmed_.empty(); }
  [[nodiscard]] bool may_inspect() const { return may_inspect_; }
  [[nodiscard]] std::int64_t confirmed() const { return confirmed_; }
  // The first refusal that was not waited out.
  [[nodiscard]] const std::optional<Error>& refusal() const { return refusal_; }

 private:
  static constexpr std::size_t max_unconfirmed = 256;
  static constexpr Bytes max_unconfirmed_bytes = 8_MiB;
  static constexpr int max_unconfirmed_sends = 3;
  static constexpr Duration retry_pause = 250ms;
  // The first answer has less time than later ones, since silence then usually means that nobody has set the streams
  // up.
  static constexpr Duration first_answer_time = 10s;

  // What is asked of JetStream for a job, in this order. A new key needs only the last.
  enum class Step { look_up_result, look_up_claim, claim, publish };
  struct Unconfirmed {
    JobMessage job;
    Step step = Step::look_up_result;
    // Sends after which a server may hold the message id without the message.
    int unconfirmed_sends = 0;
  };

  // Nobody answers a subject that this login's account does not import, or any while the results stream is away.
  bool may_read_claims() {
    const auto claim = broker_.call_if_permitted({lookup_subject(claim_subject(token_, "-"))});
    return claim && (claim->status != Status::no_responders ||
                     broker_.call({lookup_subject(result_subject(token_, "-"))}).status == Status::no_responders);
  }

  std::size_t add(Unconfirmed entry) {
    if (unconfirmed_.empty()) last_answer_ = steady_now();
    unconfirmed_bytes_ += size_of(entry.job.json);
    const auto index = entry.job.index;
    unconfirmed_[index] = std::move(entry);
    return index;
  }

  void send(std::size_t index) {
    auto& [job, step, unconfirmed_sends] = unconfirmed_.at(index);
    if (unconfirmed_sends > max_unconfirmed_sends) {
      unconfirmed_sends = 0;
      unconfirmed_bytes_ -= size_of(job.json);
      job.change_message_id();
      unconfirmed_bytes_ += size_of(job.json);
    }
    const auto request = [&](const Outgoing& message, void (JobPublisher::*take)(std::size_t, const Message&)) {
      broker_.request(message, [this, index, take](const Message& answer) { (this->*take)(index, answer); });
    };
    switch (step) {
      case Step::look_up_result:
        return request({lookup_subject(result_subject(token_, job.key))}, &JobPublisher::take_lookup);
      case Step::look_up_claim:
        return request({lookup_subject(claim_subject(token_, job.key))}, &JobPublisher::take_claim);
      case Step::claim:
        return request({claim_subject(token_, job.key), job.digest, only_if_first}, &JobPublisher::take_claim_receipt);
      case Step::publish:
        if (may_read_limits_ && !room_.take(size_of(job.json))) {
          needing_room_.insert(index);
          return;
        }
        ++publishing_;
        return request({job_subject(token_), job.json, {"Nats-Msg-Id", job.message_id.c_str()}},
                       &JobPublisher::take_receipt);
    }
  }

  void go_on(std::size_t index, Step step) {
    note_answer();
    unconfirmed_.at(index).step = step;
    send(index);
  }

  void take_lookup(std::size_t index, const Message& answer) {
    const auto& job = unconfirmed_.at(index).job;
    if (answer.status == Status::not_found) {
      if (job.has_own_key && !may_claim_ && options_.detach && !std::exchange(has_warned_of_claims_, true)) {
        console::notice("this login may not use {}, so a key that a different job waits under goes unnoticed",
                        claim_subject(token_, "KEY"));
      }
      return go_on(index, job.has_own_key && may_claim_ ? Step::look_up_claim : Step::publish);
    }
    if (answer.status != Status::ok) return postpone(index, results_stream);
    note_answer();
    if (options_.detach) {
      if (const auto result = awaited_.check_result(answer, job); !result) return reject(index, result.error());
    }
    confirm(index);
    awaited_.deliver(index, answer);
  }

  // A key without a result belongs to the job that claimed it first. A bridge would drop any other.
  void take_claim(std::size_t index, const Message& claim) {
    const auto& job = unconfirmed_.at(index).job;
    if (claim.status == Status::not_found) return go_on(index, Step::claim);
    if (claim.status != Status::ok) return postpone(index, results_stream);
    if (claim.body == job.digest) return go_on(index, Step::publish);
    note_answer();
    reject(index, key_reused(job).within(source_.place(job.line)));
  }

  void take_claim_receipt(std::size_t index, const Message& receipt) {
    const ApiAnswer answer(receipt);
    if (answer.fault == ApiAnswer::none) return go_on(index, Step::publish);
    if (answer.fault == ApiAnswer::subject_taken) return go_on(index, Step::look_up_claim);
    if (answer.is_outage()) return postpone(index, results_stream);
    take_refusal(index, results_stream, answer);
  }

  void update_room() {
    if (publishing_ > 0 || std::exchange(is_updating_room_, true)) return;
    const auto query = to_json({{"subjects_filter", job_subject(token_)}});
    broker_.request({stream_subject("INFO", jobs_stream), query}, [this](const Message& message) {
      is_updating_room_ = false;
      const ApiAnswer info(message);
      // Nobody responds to an account that does not import the subject.
      const bool is_away = info.is_outage() && message.status != Status::no_responders;
      if (!is_away) room_.update(info, job_subject(token_));
      const bool is_full = room_.is_full();
      for (const auto index : std::exchange(needing_room_, {})) {
        if (is_away) {
          postpone(index, jobs_stream);
        } else if (is_full) {
          wait_for_room(
              index, error(Code::queue_full,
                           "the stream {} is at 90% of a limit, which is as far as a cluster is filled", jobs_stream));
        } else {
          send(index);
        }
      }
    });
  }

  void take_receipt(std::size_t index, const Message& receipt) {
    --publishing_;
    ApiAnswer answer(receipt);
    // A 2.10 cluster notes an id before it stores the message, and keeps it if it then refuses or loses the message.
    const bool has_only_id =
        answer.fault == ApiAnswer::id_in_use || (answer.fault == ApiAnswer::none && answer.fields["seq"] == 0);
    auto& unconfirmed_sends = unconfirmed_.at(index).unconfirmed_sends;
    if (has_only_id || receipt.status == Status::timed_out) ++unconfirmed_sends;
    if (answer.fault == ApiAnswer::not_stored) unconfirmed_sends = max_unconfirmed_sends;
    // The stream that comes back may have other limits.
    if (answer.is_outage()) room_ = {};
    if (has_only_id || answer.is_outage()) return postpone(index, jobs_stream);
    if (answer.fault == ApiAnswer::none) {
      note_answer();
      const bool is_old = answer.fields["duplicate"] == true && unconfirmed_.at(index).job.may_have_result;
      return is_old ? check_original(index, answer.fields["seq"]) : confirm(index);
    }
    take_refusal(index, jobs_stream, answer);
  }

  void take_refusal(std::size_t index, std::string_view stream, const ApiAnswer& answer) {
    wait_for_room(index, error(answer.fault == ApiAnswer::not_stored ? Code::queue_full : Code::invalid,
                               "the stream {} refuses more: {}", stream, answer.description));
  }

  // Ends the sending instead, if waiting is unwanted or pointless.
  void wait_for_room(std::size_t index, const Error& refused) {
    last_answer_ = steady_now();
    try {
      room_wait_.after(refused);
      postpone(index, jobs_stream);
    } catch (const Error&) {
      if (!refusal_) refusal_ = refused.within(source_.place(unconfirmed_.at(index).job.line));
      forget(index);
      if (awaited_.remove(index)) report_.printer.skip(index);
    }
  }

  // The stream remembers the id of a message that was purged.
  void check_original(std::size_t index, const json::value& sequence) {
    if (!may_inspect_) return send_copy(index);
    broker_.request({stream_subject("MSG.GET", jobs_stream), to_json({{"seq", sequence}})},
                    [this, index](const Message& message) {
                      if (message.status == Status::timed_out) return postpone(index, jobs_stream);
                      if (ApiAnswer(message).fault == ApiAnswer::none) return confirm(index);
                      send_copy(index);
                    });
  }

  // A bridge drops the copy if the key has a result by then.
  void send_copy(std::size_t index) {
    unconfirmed_.at(index).unconfirmed_sends = max_unconfirmed_sends + 1;
    send(index);
  }

  void note_answer() {
    last_answer_ = steady_now();
    has_answered_ = has_room_ = true;
    resume_at_ = {};
  }

  void postpone(std::size_t index, std::string_view stream) {
    const auto now = steady_now();
    if (now - last_answer_ > (has_answered_ ? options_.reconnect : std::min(options_.reconnect, first_answer_time))) {
      throw missing_stream(stream);
    }
    if (postponed_.empty()) resume_at_ = now + retry_pause;
    has_room_ = false;
    postponed_.insert(index);
  }

  void confirm(std::size_t index) {
    const auto& job = unconfirmed_.at(index).job;
    if (options_.detach) {
      console::out_line(options_.as_json ? to_json({{"line", job.line}, {"key", job.key}}) : printable(job.key));
    }
    ++confirmed_;
    forget(index);
  }

  void reject(std::size_t index, const Error& cause) {
    forget(index);
    if (options_.detach || awaited_.remove(index)) awaited_.report_loss(index, cause);
  }

  void forget(std::size_t index) { unconfirmed_bytes_ -= size_of(unconfirmed_.extract(index).mapped().job.json); }

  Broker& broker_;
  const batch::JobSource& source_;
  const SendOptions& options_;
  Report& report_;
  AwaitedResults& awaited_;
  std::string token_;
  client::RoomWait room_wait_;
  // What this login is permitted beyond its tenant's jobs and results. Publishing also works without.
  bool may_read_limits_;
  bool may_inspect_;
  bool may_claim_;
  bool has_warned_of_claims_ = false;
  StreamRoom room_;
  std::map<std::size_t, Unconfirmed> unconfirmed_;
  Bytes unconfirmed_bytes_;
  std::set<std::size_t> postponed_;
  std::set<std::size_t> needing_room_;
  std::size_t publishing_ = 0;
  std::int64_t confirmed_ = 0;
  std::optional<Error> refusal_;
  bool is_updating_room_ = false;
  bool has_answered_ = false;
  bool has_room_ = false;
  Instant last_answer_;
  Instant resume_at_;
};

}  // namespace cordon::nats
