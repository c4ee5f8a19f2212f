#include "runner/client/batch/collector.hpp"

#include <algorithm>
#include <ranges>

#include "runner/client/batch/progress.hpp"
#include "runner/client/batch/submitter.hpp"
#include "runner/client/console.hpp"

namespace cordon::batch {

Collector::Collector(client::Client& client, Ledger& ledger, Options options)
    : client_(client),
      ledger_(ledger),
      options_(std::move(options)),
      printer_(client, options_.printing),
      batch_{.cursor = options_.cursor} {}

void Collector::collect_all() {
  const ProgressBar bar(options_.progress_bar);
  const Duration tick = bar.is_shown() ? 250ms : 1s;
  for (;;) {
    const auto news = ledger_.await_news(tick);
    client_.check_stop();
    if (news.total) options_.total = *news.total;
    for (const auto index : news.skipped) {
      summary_.add_skipped();
      printer_.skip(index);
    }
    look_up(news.to_look_up);
    // What was looked up may have been all that was pending.
    if (news.pending > 0) read_results(news.to_look_up.empty() ? tick : 0s, news.pending);
    console::flush();
    ledger_.report(printer_.held(), static_cast<std::size_t>(batch_.counts[State::running]));
    if (news.total && news.pending == 0) return printer_.finish();
    bar.update(summary_, batch_.counts[State::running], options_.total);
  }
}

void Collector::read_results(Duration wait, std::size_t pending) {
  if (wait > 0s && pause_ > 0s) client::sleep_for(pause_, client_.options().stop);
  const bool with_contents = options_.printing.shown == Printer::Shown::output || options_.folder != nullptr;
  const auto results = client::read_results(client_, options_.batch, {batch_.cursor, wait, with_contents});
  batch_ = results.batch;
  for (const auto& record : results.records) deliver({&record, 1});

  // A request for each result would cost more than a short job does. The fewer remain, the less time may be lost.
  constexpr std::size_t few_results = 100;
  const auto remaining = static_cast<std::int64_t>(pending - std::min(pending, results.records.size()));
  pause_ = results.records.size() < few_results ? std::min<Duration>(remaining / 16 * 100us, 20ms) : 0s;
  if (!results.records.empty() || wait == 0s) return;
  check_not_blocked(batch_);
  if (batch_.counts.unfinished() > 0) return;
  // Those that remain belong to another batch, or were removed before their results were read. The supervisor does
  // not wait for results of a batch that has ended, so the pause is this side's.
  const auto ids = ledger_.pending_ids();
  look_up(ids);
  pause_ = ids.empty() ? 0s : 50ms + std::ssize(ids) * 50us;
}

void Collector::look_up(std::span<const JobId> ids) {
  if (ids.empty()) return;
  if (ids.size() <= max_page_jobs) {
    std::vector<client::Record> records;
    try {
      list_jobs(client_, {.ids = {ids.begin(), ids.end()}},
                [&](std::string_view text) { records.push_back(client::parse_record(text)); });
    } catch (const Error& failure) {
      if (failure.code != Code::not_found && failure.code != Code::removed) throw;
      records.clear();
    }
    if (!records.empty()) {
      std::erase_if(records, [](const auto& record) { return !is_finished(record.state); });
      return deliver(records);
    }
    if (ids.size() == 1) return deliver_removed(ids.front());
  }
  look_up(ids.first(ids.size() / 2));
  look_up(ids.subspan(ids.size() / 2));
}

void Collector::deliver(std::span<const client::Record> records) {
  std::vector<std::pair<const client::Record*, Ledger::Entry>> settled;
  for (const auto& record : records) {
    for (const auto& entry : ledger_.settle(record.id)) settled.emplace_back(&record, entry);
  }
  // The newest job owns a name that several have, so this order finds the files of an earlier run in their places.
  for (const auto& [record, entry] : std::views::reverse(settled)) {
    if (record->state == State::succeeded) fetch(*record, entry.skipped);
  }
  for (const auto& [record, entry] : settled) report(*record, entry);
}

void Collector::report(const client::Record& record, const Ledger::Entry& entry) {
  if (entry.skipped) {
    summary_.add_skipped();
  } else {
    summary_.add(record);
  }
  if (record.state != State::succeeded && entry.elsewhere) unsuccessful_.elsewhere.push_back(record.id);
  if (record.state != State::succeeded && !entry.elsewhere) ++unsuccessful_.own[record.state];
  if (entry.skipped && options_.printing.shown == Printer::Shown::output) {
    printer_.skip(entry.index);
  } else {
    printer_.add(entry.index, record);
  }
}

void Collector::deliver_removed(JobId id) {
  for (const auto& entry : ledger_.settle(id)) {
    console::notice("job {} was removed, so its result is gone", number(id));
    delivery_failure_ = delivery_failure_.value_or(Code::removed);
    printer_.skip(entry.index);
  }
}

void Collector::fetch(const client::Record& record, bool skipped) {
  using enum client::OutputFolder::Existing;
  if (options_.folder == nullptr || record.outputs.empty()) return;
  try {
    options_.folder->fetch(client_, record, skipped ? keep_if_current : replace);
  } catch (const Error& failure) {
    if (client::strikes_every_output(failure)) throw;
    console::notice(failure.what());
    delivery_failure_ = delivery_failure_.value_or(failure.code);
  }
}

int Collector::delivery_status() const {
  if (delivery_failure_) return info(*delivery_failure_).exit_status;
  return printer_.lost_output() ? info(Code::removed).exit_status : 0;
}

}  // namespace cordon::batch
