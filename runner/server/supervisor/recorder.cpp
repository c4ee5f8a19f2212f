#include "runner/server/supervisor/recorder.hpp"

#include "runner/server/supervisor/log.hpp"

namespace cordon {
namespace {

constexpr Bytes report_weight = 1_KiB;
constexpr Bytes most_gathered = 1_MiB;
constexpr Bytes most_backlog = 8_MiB;

}  // namespace

Recorder::Recorder(Loop& loop, Storage& storage, std::function<void()> drained)
    : storage_(storage), drained_(std::move(drained)), timer_(loop) {}

void Recorder::started(store::Generation generation, Timestamp at, const Pace& pace) {
  gathering_.starts.push_back({generation, at});
  gathered({1}, pace);
}

void Recorder::finished(store::Attempt attempt, std::filesystem::path staged, const Pace& pace) {
  std::erase_if(gathering_.starts, [&](const Start& start) { return start.generation.job == attempt.generation.job; });
  Bytes weight = report_weight + size_of(attempt.standard_output.bytes) + size_of(attempt.standard_error.bytes);
  for (const auto& output : attempt.outputs) weight += report_weight + size_of(output.content.bytes);
  gathering_.attempts.push_back(std::move(attempt));
  if (!staged.empty()) gathering_.staged.push_back(std::move(staged));
  gathered(weight, pace);
}

void Recorder::taken_back(store::Generation generation) {
  gathering_.taken_back.push_back(generation);
  gathered(report_weight);
}

void Recorder::expired(store::Generation generation) {
  gathering_.expired.push_back(generation);
  gathered(report_weight);
}

void Recorder::gathered(Bytes weight, const Pace& pace) {
  gathering_.weight += weight;
  backlog_ += weight;
  gathering_.weight >= most_gathered ? flush() : flush_within(pace.longest_gathering);
}

void Recorder::flush_within(Duration time) {
  const auto due = steady_now() + time;
  if (due >= due_) return;
  timer_.expires_at(due_ = due);
  timer_.async_wait([this](const boost::system::error_code& cancelled) {
    if (!cancelled) flush();
  });
}

void Recorder::flush() {
  due_ = Instant::max();
  if (gathering_.weight == Bytes{}) return;
  timer_.cancel();
  write(std::make_shared<Reports>(std::exchange(gathering_, {})));
}

bool Recorder::has_start(JobId job) const {
  return std::ranges::any_of(gathering_.starts, [&](const Start& start) { return start.generation.job == job; });
}

bool Recorder::overloaded() const { return backlog_ > most_backlog; }

void Recorder::write(const std::shared_ptr<Reports>& reports) {
  const auto apply = [reports](store::Transaction& tx) {
    for (const auto& attempt : reports->attempts) store::end_attempt(tx, attempt);
    for (const auto& [generation, at] : reports->starts) store::begin_attempt(tx, generation, at);
    for (const auto generation : reports->taken_back) store::take_back_attempt(tx, generation);
    for (const auto generation : reports->expired) store::expire(tx, generation);
    for (const auto& read : reports->reads) read->work(tx.db);
  };
  const auto done = [this, reports](const std::exception_ptr& failure) {
    for (const auto& read : std::exchange(reports->reads, {})) read->committed = !failure;
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const std::exception& cause) {
      salvage(*reports, cause.what());
    }
    for (auto& folder : reports->staged) storage_.discard(std::move(folder));
    backlog_ -= reports->weight;
    ++committed_;
    drained_();
  };
  ++flushed_;
  storage_.submit({.apply = apply, .done = done, .purpose = store::Purpose::result});
}

// The disk works, yet these cannot be recorded. Halving finds the attempt at fault, which is then recorded as lost.
void Recorder::salvage(Reports& reports, const std::string& cause) {
  auto& attempts = reports.attempts;
  if (attempts.size() > 1) {
    const auto half = attempts.begin() + std::ssize(attempts) / 2;
    write(
        std::make_shared<Reports>(Reports{.attempts = {std::move_iterator(half), std::move_iterator(attempts.end())}}));
    attempts.erase(half, attempts.end());
  } else if (!attempts.empty() && attempts[0].outcome.reason != Reason::runner_error) {
    log::trouble(fmt::format("cannot record the result of job {}: {}", number(attempts[0].generation.job), cause));
    attempts[0] = {.generation = attempts[0].generation,
                   .started_at = attempts[0].started_at,
                   .outcome = {.reason = Reason::runner_error, .message = "its result was lost: " + printable(cause)}};
  } else {
    // The next start sees these jobs as queued or interrupted.
    throw error(Code::internal, "cannot record what the workers report: {}", cause);
  }
  write(std::make_shared<Reports>(std::exchange(reports, {})));
}

}  // namespace cordon
