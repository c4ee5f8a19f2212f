#include "runner/client/batch/run_batch.hpp"

#include <ranges>
#include <thread>

#include "runner/client/batch/collector.hpp"
#include "runner/client/batch/submitter.hpp"
#include "runner/client/batch/survey.hpp"
#include "runner/client/console.hpp"

namespace cordon::batch {
namespace {

// Like 20270104-100000-5f3a9c1e.
std::string new_batch_name() {
  auto time = to_string(wall_now()).substr(0, std::string_view("2027-01-04T10:00:00").size());
  std::erase_if(time, [](char letter) { return letter == '-' || letter == ':'; });
  const auto id = client::unique_id();
  return fmt::format("{}-{}", time.replace(time.find('T'), 1, "-"), id.substr(id.size() - 10));
}

// The jobs before such a line have gone in, and are worth waiting for.
bool is_bad_input(const Error& failure) { return !is_temporary(failure.code) && failure.code < Code::no_supervisor; }

class BatchRun {
 public:
  BatchRun(client::Client& client, client::StopFlag& stop, JobSource& source, const RunOptions& options)
      : client_(client),
        stop_(stop),
        source_(source),
        options_(options),
        name_(options.name.empty() ? new_batch_name() : options.name),
        survey_(source.can_rewind() ? std::optional(survey(source, &client)) : std::nullopt),
        at_start_(open()),
        preparer_(source, {.resumable = !options.name.empty(), .gather = survey_ && survey_->has_keys}) {}
  BatchRun(const BatchRun&) = delete;
  BatchRun& operator=(const BatchRun&) = delete;
  // Ends the preparer's wait for a pipe.
  ~BatchRun() { stop_.raise(); }

  int detach() {
    const bool as_json = options_.printing.shown == Printer::Shown::records;
    const auto batch = json::serialize(json::string(name_));
    auto submitter = make_submitter(nullptr, [&](const client::Admission& job) {
      if (!as_json) return;
      console::out_line(
          fmt::format(R"({{"id":{},"batch":{},"status":"{}"}})", number(job.id), batch, status_name(job.status)));
    });
    submit(submitter);
    if (failure_) return give_up(failure_, submitter);
    if (status_ != 0) return status_;
    if (!as_json) console::out_line(printable(name_));
    const auto skipped = submitter.skipped();
    const auto own = submitter.admitted() - submitter.elsewhere();
    console::notice("{}: {} submitted{}{}", subject(), console::counted(own - skipped, "job"),
                    skipped > 0 ? fmt::format(", {} skipped as done before", skipped) : "",
                    own > 0 ? fmt::format("; `{}` waits for them", command("wait")) : "");
    note_other_jobs(submitter);
    return 0;
  }

  int attend() {
    using enum Ledger::Records;
    Ledger ledger(options_.printing.shown == Printer::Shown::records ? all
                  : options_.folder != nullptr                       ? of_jobs_with_outputs
                                                                     : none);
    auto submitter = make_submitter(&ledger, {});
    Collector collector(client_, ledger,
                        {name_, at_start_.cursor, survey_ ? std::optional<std::int64_t>(survey_->jobs) : std::nullopt,
                         options_.printing, options_.progress_bar, options_.folder});
    std::jthread submitting([&] {
      submit(submitter);
      if (failure_) stop_.raise();
      ledger.end_submitting();
    });
    std::exception_ptr failure;
    try {
      collector.collect_all();
    } catch (const client::Stopped&) {
      if (client::caught_signal() != 0) failure = std::current_exception();
    } catch (...) {
      failure = std::current_exception();
    }
    stop_.raise();
    ledger.close();
    submitting.join();

    if (status_ != 0 && submitter.admitted() == 0) return status_;
    if (options_.folder != nullptr) options_.folder->report_collisions();
    const auto& summary = collector.summary();
    const bool is_cut_short = failure || failure_;
    if (!is_cut_short || summary.counts().total() + summary.skipped() > 0) summary.print(subject());
    if (is_cut_short) return give_up(failure ? failure : failure_, submitter);
    note_other_jobs(submitter);
    advise(collector);
    if (status_ != 0) return status_;
    return summary.all_succeeded() ? collector.delivery_status() : 1;
  }

 private:
  client::BatchState open() {
    for (client::RoomWait room(options_.when_full);;) {
      try {
        return open_batch(client_, name_, options_.limits);
      } catch (const Error& refusal) {
        client::sleep_for(room.after(refusal), &stop_);
      }
    }
  }

  Submitter make_submitter(Ledger* ledger, std::function<void(const client::Admission&)> on_admitted) {
    return {client_.another(),
            source_,
            {name_, at_start_.counts.total() > 0, options_.when_full, ledger, std::move(on_admitted)}};
  }

  // Sets status_ for a bad line, and failure_ for anything else.
  void submit(Submitter& submitter) {
    try {
      submitter.submit_all(preparer_);
      submitted_all_ = true;
    } catch (const Error& failure) {
      if (!is_bad_input(failure)) {
        failure_ = std::current_exception();
        return;
      }
      status_ = info(failure.code).exit_status;
      console::notice(failure.what());
      if (submitter.admitted() == 0) return console::notice("no job was submitted");
      console::notice("{} went in before that, as {}; the rest did not", console::counted(submitter.admitted(), "job"),
                      subject());
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  // Where the batch's jobs and this run's are not the same.
  void note_other_jobs(const Submitter& submitter) const {
    if (const auto count = submitter.elsewhere(); count > 0) {
      console::notice(
          "{} already outside this batch, and {} not run again; select a job by its --key, or run it anew with another",
          console::counted(count, "job") + (count == 1 ? " exists" : " exist"), count == 1 ? "was" : "were");
    }
    if (!submitted_all_ || at_start_.counts.total() == 0) return;
    const auto earlier =
        counts_now().value_or(client::Counts{}).total() - (submitter.admitted() - submitter.elsewhere());
    if (earlier <= 0) return;
    console::notice("the batch also holds {} of earlier lists, which --batch selects too",
                    console::counted(earlier, "job"));
  }

  void advise_on_jobs_elsewhere(const std::vector<JobId>& failed) const {
    constexpr std::size_t most_ids_shown = 50;
    if (failed.empty()) return;
    std::string ids;
    for (const auto id : failed | std::views::take(most_ids_shown)) ids += fmt::format(" {}", number(id));
    console::notice("to run those outside the batch again: cordon retry{}{}", options_.common_options, ids);
    if (failed.size() <= most_ids_shown) return;
    console::notice("  and {} more, whose ids --json prints", failed.size() - most_ids_shown);
  }

  void advise(const Collector& collector) const {
    const auto& counts = collector.unsuccessful().own;
    if (collector.was_stopped()) console::notice("the batch stopped at --max-failures");
    if (counts[State::failed] > 0 || counts[State::cancelled] > 0) {
      console::notice("to run them again: {}{}{}", command("retry"), counts[State::failed] > 0 ? " --state failed" : "",
                      counts[State::cancelled] > 0 ? " --state cancelled" : "");
    }
    advise_on_jobs_elsewhere(collector.unsuccessful().elsewhere);
    if (!submitted_all_ && !options_.name.empty()) console::notice("to resume, run the same command again");
  }

  // Says what goes on without this program, and passes the failure on.
  [[noreturn]] int give_up(const std::exception_ptr& failure, const Submitter& submitter) const {
    std::string state = fmt::format("{} went in", console::counted(submitter.admitted(), "job"));
    if (const auto counts = counts_now()) {
      state += fmt::format(", of which {} are still running and {} queued", (*counts)[State::running],
                           (*counts)[State::queued]);
    }
    console::notice("{}: {}{}", subject(), state, submitted_all_ ? "" : "; the rest were not submitted");
    if (options_.name.empty()) {
      console::notice("  to wait for them:  {}", command("wait"));
      console::notice("  only a batch with --name can be resumed");
    } else {
      console::notice("  to resume, run the same command again");
    }
    console::notice("  to cancel them:    {}", command("cancel"));
    std::rethrow_exception(failure);
  }

  // Only for a closing remark, which is not worth waiting for a supervisor that has gone.
  [[nodiscard]] std::optional<client::Counts> counts_now() const {
    auto brief = client_.options();
    brief.stop = nullptr;
    brief.reconnect = 0s;
    try {
      client::Client client(brief);
      return get_batch(client, name_).counts;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  [[nodiscard]] std::string subject() const { return "batch " + console::shell_word(name_); }
  [[nodiscard]] std::string command(std::string_view verb) const {
    return fmt::format("cordon {}{} --batch {}", verb, options_.common_options, console::shell_word(name_));
  }

  client::Client& client_;
  client::StopFlag& stop_;
  JobSource& source_;
  const RunOptions& options_;
  std::string name_;
  std::optional<Survey> survey_;
  client::BatchState at_start_;
  Preparer preparer_;
  // These three are the submitting thread's until it has ended.
  bool submitted_all_ = false;
  int status_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

int run_batch(client::Client& client, client::StopFlag& stop, JobSource& source, const RunOptions& options) {
  BatchRun run(client, stop, source, options);
  return options.detach ? run.detach() : run.attend();
}

}  // namespace cordon::batch
