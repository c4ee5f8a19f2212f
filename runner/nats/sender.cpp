#include "runner/nats/sender.hpp"

#include "runner/client/batch/progress.hpp"
#include "runner/nats/job_publisher.hpp"

namespace cordon::nats {
namespace {

// Jobs without a result are sent again when the stream has had none to give out for this many seconds.
constexpr int seconds_until_lost = 5;
// The announcement of a result can be lost, so overdue ones are looked up, this many a second.
constexpr int lookups_per_second = 100;
constexpr Duration unserved_notice_time = 10s;

class Sender {
 public:
  Sender(Broker& broker, batch::JobSource& source, client::StopFlag& stop, const SendOptions& options, Report& report)
      : broker_(broker),
        stop_(stop),
        options_(options),
        report_(report),
        token_(to_token(options.tenant)),
        feed_(source, stop, {options.tenant, options.name, broker.max_body()}, [&broker] { broker.wake(); }),
        awaited_(broker, source, options.tenant, report),
        publisher_(broker, source, options, report, awaited_) {
    broker.on_message = [this](const Message& message) { awaited_.take_announcement(message); };
    if (!options.detach) broker.subscribe(fmt::format("{}{}.*", done_prefix, token_));
    // The publisher's first requests may have used up the feed's wake-up.
    broker.wake();
  }

  void run() {
    const batch::ProgressBar bar(options_.progress_bar && !options_.detach);
    auto next_second = steady_now() + 1s;
    for (Instant next_frame; !has_no_more_jobs() || !publisher_.is_idle() || !awaited_.jobs().empty();) {
      broker_.poll(100ms);
      stop_.check();
      send_more();
      console::flush();
      const auto now = steady_now();
      if (now >= next_second) {
        next_second = now + 1s;
        awaited_.look_up_results(lookups_per_second);
        const bool has_new_result = awaited_.has_new_result();
        if (has_new_result) empty_seconds_ = 0;
        if (!has_new_result || bar.is_shown() || !is_served_) ask_consumer();
      }
      if (now < next_frame) continue;
      next_frame = now + 250ms;
      bar.update(report_.summary, std::min(on_hosts_, std::ssize(awaited_.jobs())), feed_.total());
    }
  }

  // What ended the sending early, if anything did.
  std::exception_ptr fault() {
    return publisher_.refusal() ? std::make_exception_ptr(*publisher_.refusal()) : feed_.fault();
  }
  [[nodiscard]] std::int64_t confirmed() const { return publisher_.confirmed(); }

 private:
  bool has_no_more_jobs() { return publisher_.refusal() || feed_.has_ended(); }

  void send_more() {
    while (publisher_.takes_more()) {
      if (!lost_.empty()) {
        const auto found = awaited_.jobs().find(lost_.extract(lost_.begin()).value());
        if (found != awaited_.jobs().end()) publisher_.publish_again(found->second.job);
        continue;
      }
      if (publisher_.refusal() || !awaited_.has_room()) break;
      auto job = feed_.take();
      if (!job) break;
      if (!options_.detach) awaited_.add(*job);
      publisher_.publish(std::move(*job));
    }
    publisher_.retry();
  }

  // A cluster can lose jobs that it has acknowledged, when it loses power, or a full stream its leader.
  void note_empty_stream(bool empty) {
    empty_seconds_ = empty && publisher_.is_idle() && !awaited_.jobs().empty() ? empty_seconds_ + 1 : 0;
    if (empty_seconds_ != seconds_until_lost) return;
    console::notice("the stream is empty, with no result for {}; sending again",
                    console::counted(std::ssize(awaited_.jobs()), "job"));
    for (const auto& [index, awaited] : awaited_.jobs()) lost_.insert(index);
  }

  void ask_consumer() {
    if (!publisher_.may_inspect()) return;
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
    if (is_served_ || publisher_.confirmed() == 0 || report_.summary.elapsed() < unserved_notice_time) return;
    is_served_ = true;
    console::notice("no host serves tenant {} yet; its jobs wait in the stream", quoted(options_.tenant));
  }

  Broker& broker_;
  client::StopFlag& stop_;
  const SendOptions& options_;
  Report& report_;
  std::string token_;
  Feed feed_;
  AwaitedResults awaited_;
  JobPublisher publisher_;
  // The indexes of the jobs to send again.
  std::set<std::size_t> lost_;
  int empty_seconds_ = 0;
  // A host serves the tenant, or the user has been told that none does.
  bool is_served_ = false;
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
