#include "runner/nats/sender.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/text.hpp"
#include "runner/client/batch/progress.hpp"
#include "runner/client/console.hpp"
#include "runner/nats/feed.hpp"
#include "runner/nats/stream_room.hpp"
#include "runner/nats/streams.hpp"
#include "runner/nats/subjects.hpp"

namespace cordon::nats {
namespace {

constexpr std::size_t max_unconfirmed = 256;
constexpr Bytes max_unconfirmed_bytes = 8_MiB;
// One run takes no more of the stream than keeps the hosts busy.
constexpr std::size_t max_awaited = 50'000;
constexpr Bytes max_awaited_bytes = 64_MiB;
// Jobs without a result are sent again when the stream has had none to give out for this many seconds.
constexpr int seconds_until_lost = 5;
constexpr int max_unconfirmed_sends = 3;
constexpr Duration retry_pause = 250ms;
// The announcement of a result can be lost, so overdue ones are looked up, this many a second.
constexpr int lookups_per_second = 100;
// Shorter than any outage is allowed, since the usual cause is that nobody has set the streams up.
constexpr Duration first_answer_time = 10s;
constexpr Duration unserved_notice_time = 10s;

Error key_reused(const JobMessage& job) {
  return error(Code::key_reused, "the key {} belongs to a different job; use another key", quoted(job.key));
}

class Sender {
 public:
  Sender(Broker& broker, batch::JobSource& source, client::StopFlag& stop, const SendOptions& options, Report& report)
      : broker_(broker),
        source_(source),
        stop_(stop),
        options_(options),
        report_(report),
        token_(to_token(options.tenant)),
        room_wait_(options.when_full),
        feed_(source, stop, {options.tenant, options.name, broker.max_body()}, [&broker] { broker.wake(); }) {
    broker.on_message = [this](const Message& message) { take_result(message.subject, message); };
    may_read_limits_ = broker.call_if_permitted({stream_subject("INFO", jobs_stream)}).has_value();
    may_inspect_ = may_read_limits_ &&
                   broker.call_if_permitted({stream_subject("MSG.GET", jobs_stream), R"({"seq":1})"}) &&
                   broker.call_if_permitted({consumer_subject("INFO", token_)});
    may_claim_ = may_read_claims();
    if (!options.detach) broker.subscribe(fmt::format("{}{}.*", done_prefix, token_));
  }

  void run() {
    const batch::ProgressBar bar(options_.progress_bar && !options_.detach);
    auto next_second = steady_now() + 1s;
    for (Instant next_frame; !has_no_more_jobs() || !unconfirmed_.empty() || !awaited_.empty();) {
      broker_.poll(100ms);
      stop_.check();
      send_more();
      console::flush();
      const auto now = steady_now();
      if (now >= next_second) {
        next_second = now + 1s;
        look_up_results(lookups_per_second);
        if (!std::exchange(has_new_result_, false) || bar.is_shown() || !is_served_) ask_consumer();
      }
      if (now < next_frame) continue;
      next_frame = now + 250ms;
      bar.update(report_.summary, std::min(on_hosts_, std::ssize(awaited_)), feed_.total());
    }
  }

  // What ended the sending early, if anything did.
  std::exception_ptr fault() { return refusal_ ? std::make_exception_ptr(*refusal_) : feed_.fault(); }
  [[nodiscard]] std::int64_t confirmed() const { return confirmed_; }

 private:
  // What is asked of JetStream for a job, in this order. A new key needs only the last.
  enum class Step { look_up_result, look_up_claim, claim, publish };
  struct Unconfirmed {
    JobMessage job;
    Step step = Step::look_up_result;
    // Sends after which a server may hold the message id without the message.
    int unconfirmed_sends = 0;
  };
  // Several lines can have one key.
  struct Awaited {
    std::string subject;
    JobMessage job;
  };

  // Nobody answers a subject that this login's account does not import, or any while the results stream is away.
  bool may_read_claims() {
    const auto claim = broker_.call_if_permitted({lookup_subject(claim_subject(token_, "-"))});
    return claim && (claim->status != Status::no_responders ||
                     broker_.call({lookup_subject(result_subject(token_, "-"))}).status == Status::no_responders);
  }

  bool has_no_more_jobs() { return refusal_ || feed_.has_ended(); }

  void send_more() {
    if (!needing_room_.empty()) return update_room();
    if (!postponed_.empty()) {
      if (steady_now() < resume_at_) return;
      // One job is sent to see whether there is room. If there is, the others follow.
      resume_at_ = steady_now() + retry_pause;
      const auto count = std::exchange(has_room_, false) ? postponed_.size() : 1;
      for (std::size_t i = 0; i < count; ++i) send(postponed_.extract(postponed_.begin()).value());
      return;
    }
    while (unconfirmed_.size() < max_unconfirmed && unconfirmed_bytes_ < max_unconfirmed_bytes) {
      if (!lost_.empty()) {
        send_again(lost_.extract(lost_.begin()).value());
        continue;
      }
      if (refusal_ || awaited_.size() >= max_awaited || awaited_bytes_ >= max_awaited_bytes) return;
      auto job = feed_.take();
      if (!job) return;
      const auto index = job->index;
      if (unconfirmed_.empty()) last_answer_ = steady_now();
      if (!options_.detach) await(*job);
      unconfirmed_bytes_ += size_of(job->json);
      const auto step = job->may_have_result ? Step::look_up_result : Step::publish;
      unconfirmed_[index] = {std::move(*job), step};
      send(index);
    }
  }

  void await(const JobMessage& job) {
    auto subject = fmt::format("{}{}.{}", done_prefix, token_, to_token(job.key));
    by_subject_.emplace(subject, job.index);
    awaited_[job.index] = {std::move(subject), job};
    awaited_bytes_ += size_of(job.json);
  }

  void send_again(std::size_t index) {
    const auto found = awaited_.find(index);
    if (found == awaited_.end() || unconfirmed_.contains(index)) return;
    if (unconfirmed_.empty()) last_answer_ = steady_now();
    --confirmed_;
    unconfirmed_bytes_ += size_of(found->second.job.json);
    unconfirmed_[index] = {found->second.job};
    send_copy(index);
  }

  void send(std::size_t index) {
    auto& [job, step, unconfirmed_sends] = unconfirmed_.at(index);
    if (unconfirmed_sends > max_unconfirmed_sends) {
      unconfirmed_sends = 0;
      unconfirmed_bytes_ -= size_of(job.json);
      job.change_message_id();
      unconfirmed_bytes_ += size_of(job.json);
    }
    const auto request = [&](const Outgoing& message, void (Sender::*take)(std::size_t, const Message&)) {
      broker_.request(message, [this, index, take](const Message& answer) { (this->*take)(index, answer); });
    };
    switch (step) {
      case Step::look_up_result:
        return request({lookup_subject(result_subject(token_, job.key))}, &Sender::take_lookup);
      case Step::look_up_claim:
        return request({lookup_subject(claim_subject(token_, job.key))}, &Sender::take_claim);
      case Step::claim:
        return request({claim_subject(token_, job.key), job.digest, only_if_first}, &Sender::take_claim_receipt);
      case Step::publish:
        if (may_read_limits_ && !room_.take(size_of(job.json))) {
          needing_room_.insert(index);
          return;
        }
        ++publishing_;
        return request({job_subject(token_), job.json, {"Nats-Msg-Id", job.message_id.c_str()}}, &Sender::take_receipt);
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
      if (const auto result = check_result(answer, job); !result) return reject(index, result.error());
    }
    confirm(index);
    deliver(index, answer);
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
    const auto query = json::serialize(json::object{{"subjects_filter", job_subject(token_)}});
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
      if (stop_awaiting(index)) report_.printer.skip(index);
    }
  }

  // The stream remembers the id of a message that was purged.
  void check_original(std::size_t index, const json::value& sequence) {
    if (!may_inspect_) return send_copy(index);
    broker_.request({stream_subject("MSG.GET", jobs_stream), json::serialize(json::object{{"seq", sequence}})},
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
      console::out_line(options_.as_json ? json::serialize(json::object{{"line", job.line}, {"key", job.key}})
                                         : printable(job.key));
    }
    ++confirmed_;
    forget(index);
  }

  void report_loss(std::size_t index, const Error& loss) {
    report_.note_loss(loss);
    report_.printer.skip(index);
  }

  void reject(std::size_t index, const Error& cause) {
    forget(index);
    if (options_.detach || stop_awaiting(index)) report_loss(index, cause);
  }

  void forget(std::size_t index) { unconfirmed_bytes_ -= size_of(unconfirmed_.extract(index).mapped().job.json); }

  bool stop_awaiting(std::size_t index) {
    const auto job = awaited_.extract(index);
    if (!job) return false;
    awaited_bytes_ -= size_of(job.mapped().job.json);
    const auto [first, last] = by_subject_.equal_range(job.mapped().subject);
    by_subject_.erase(std::find_if(first, last, [&](const auto& each) { return each.second == index; }));
    return true;
  }

  Result<FleetResult> check_result(const Message& message, const JobMessage& job) const {
    try {
      auto result = read_result(message, options_.tenant, job.key);
      // A host gives no digest for a job that it could not read.
      if (result.digest == job.digest || result.digest.empty()) return result;
      throw key_reused(job);
    } catch (const Error& failure) {
      return std::unexpected(failure.within(source_.place(job.line)));
    }
  }

  void take_result(const std::string& subject, const Message& message) {
    std::vector<std::size_t> indexes;
    for (auto [each, end] = by_subject_.equal_range(subject); each != end; ++each) indexes.push_back(each->second);
    for (const auto index : indexes) deliver(index, message);
  }

  // A result that there is no room for stays awaited, and a lookup finds it again.
  bool deliver(std::size_t index, const Message& message) {
    const auto found = awaited_.find(index);
    if (found == awaited_.end() || !report_.printer.has_room_for(index)) return false;
    if (auto result = check_result(message, found->second.job)) {
      add_result(report_, index, found->second.job.line, std::move(*result));
    } else {
      report_loss(index, result.error());
    }
    has_new_result_ = true;
    empty_seconds_ = 0;
    return stop_awaiting(index);
  }

  // Goes round the awaited jobs. Losses come in runs, so each find looks further.
  void look_up_results(int lookups) {
    if (!awaited_.empty() && !report_.printer.has_room_for(next_lookup_)) next_lookup_ = 0;
    auto each = awaited_.lower_bound(next_lookup_);
    for (; each != awaited_.end() && lookups > 0 && lookups_ < max_unconfirmed; ++each, --lookups, ++lookups_) {
      broker_.request({lookup_subject(result_subject(token_, each->second.job.key))},
                      [this, index = each->first](const Message& answer) {
                        --lookups_;
                        if (answer.status == Status::ok && deliver(index, answer)) look_up_results(2);
                      });
    }
    next_lookup_ = each == awaited_.end() ? 0 : each->first;
  }

  // A cluster can lose jobs that it has acknowledged, when it loses power, or a full stream its leader.
  void note_empty_stream(bool empty) {
    empty_seconds_ = empty && unconfirmed_.empty() && !awaited_.empty() ? empty_seconds_ + 1 : 0;
    if (empty_seconds_ != seconds_until_lost) return;
    console::notice("the stream is empty, with no result for {}; sending again",
                    console::counted(std::ssize(awaited_), "job"));
    for (const auto& [index, awaited] : awaited_) lost_.insert(index);
  }

  void ask_consumer() {
    if (!may_inspect_) return;
    broker_.request({stream_subject("INFO", jobs_stream)}, [this](const Message& message) {
      const ApiAnswer info(message);
      if (info.fault != ApiAnswer::none) return note_empty_stream(false);
      broker_.request({consumer_subject("INFO", consumer_name(token_, stream_id(info)))},
                      [this](const Message& described) { take_consumer_info(described); });
    });
  }

  void take_consumer_info(const Message& message) {
    ApiAnswer answer(message);
    const auto count = answer.fields["num_ack_pending"];
    on_hosts_ = count.is_int64() ? count.get_int64() : 0;
    note_empty_stream(count == 0 && answer.fields["num_pending"] == 0);
    is_served_ = is_served_ || answer.fault != ApiAnswer::no_consumer;
    if (is_served_ || confirmed_ == 0 || report_.summary.elapsed() < unserved_notice_time) return;
    is_served_ = true;
    console::notice("no host serves tenant {} yet; its jobs wait in the stream", quoted(options_.tenant));
  }

  Broker& broker_;
  batch::JobSource& source_;
  client::StopFlag& stop_;
  const SendOptions& options_;
  Report& report_;
  std::string token_;
  client::RoomWait room_wait_;
  StreamRoom room_;
  Feed feed_;

  // These containers go by the job's index.
  std::map<std::size_t, Unconfirmed> unconfirmed_;
  std::set<std::size_t> postponed_;
  std::set<std::size_t> needing_room_;
  std::set<std::size_t> lost_;
  std::map<std::size_t, Awaited> awaited_;
  std::unordered_multimap<std::string, std::size_t> by_subject_;
  Bytes unconfirmed_bytes_;
  Bytes awaited_bytes_;
  int empty_seconds_ = 0;
  bool has_new_result_ = false;
  std::int64_t confirmed_ = 0;
  std::optional<Error> refusal_;
  std::size_t publishing_ = 0;
  bool is_updating_room_ = false;
  bool has_answered_ = false;
  bool has_room_ = false;
  // What this login is permitted beyond its tenant's jobs and results. The sender also works without.
  bool may_read_limits_ = false;
  bool may_inspect_ = false;
  bool may_claim_ = false;
  bool has_warned_of_claims_ = false;
  // A host serves the tenant, or the user has been told that none does.
  bool is_served_ = false;
  Instant last_answer_;
  Instant resume_at_;
  std::size_t next_lookup_ = 0;
  std::size_t lookups_ = 0;
  // The tenant's jobs that hosts hold.
  std::ptrdiff_t on_hosts_ = 0;
};

}  // namespace

FleetResult read_result(const Message& message, std::string_view tenant, std::string_view key) {
  auto result = decode_result(message.body);
  if (result.tenant == tenant && result.key == key) return result;
  throw Error(Code::invalid, "what is recorded under its key is the result of another job");
}

int send_jobs(Broker& broker, batch::JobSource& source, client::StopFlag& stop, const SendOptions& options,
              Report& report) {
  const auto subject = options.name.empty() ? "batch" : "batch " + console::shell_word(options.name);
  Sender sender(broker, source, stop, options, report);
  std::exception_ptr fault;
  try {
    sender.run();
    fault = sender.fault();
  } catch (const std::exception&) {
    fault = std::current_exception();
  }
  if (!options.detach && (!fault || report.summary.counts().total() > 0)) report.print_summary(subject);
  if (fault || options.detach) console::notice("{}: {} went in", subject, console::counted(sender.confirmed(), "job"));
  if (!fault) return report.exit_status();
  if (sender.confirmed() > 0) {
    console::notice(options.name.empty() ? "they run to their end; only a batch with --name can be resumed"
                                         : "they run to their end; to resume, run the same command again");
  }
  std::rethrow_exception(fault);
}

}  // namespace cordon::nats
