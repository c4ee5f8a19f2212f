#include "runner/server/supervisor/recorder.hpp"

#include "runner/server/control/log.hpp"

namespace cordon {
namespace {

constexpr Duration longest_gathering = 50ms;
constexpr Bytes report_weight = 1_KiB;
constexpr Bytes heaviest_group = 1_MiB;
constexpr Bytes heaviest_backlog = 8_MiB;

}  // namespace

void Recorder::started(const Start& start, const scheduling::JobClass& job_class) {
  open_.starts.push_back(start);
  ++open_.starts_by_tenant[job_class.tenant];
  ++open_.starts_by_pool[job_class.pool];
  open_.weight += Bytes{1};
}

void Recorder::finished(Result result) {
  const store::Attempt& attempt = result.attempt;
  std::erase_if(open_.starts, [&](const Start& start) { return start.generation.job == attempt.generation.job; });
  open_.weight += report_weight + size_of(attempt.standard_output.bytes) + size_of(attempt.standard_error.bytes);
  for (const auto& output : attempt.outputs) open_.weight += report_weight + size_of(output.content.bytes);
  open_.results.push_back(std::move(result));
}

void Recorder::returned(store::Generation generation) {
  open_.returned.push_back(generation);
  open_.weight += report_weight;
  hurry();
}

void Recorder::expired(store::Generation generation) {
  open_.expired.push_back(generation);
  open_.weight += report_weight;
  hurry();
}

Instant Recorder::write_if_due(Instant now) {
  if (open_.weight != Bytes{}) due_ = std::min(due_, now + longest_gathering);
  if (now >= due_ || open_.weight >= heaviest_group) write_now();
  return due_;
}

void Recorder::write_now() {
  due_ = scheduling::never;
  if (open_.weight != Bytes{}) write(std::exchange(open_, {}));
}

void Recorder::write(Group group) {
  const auto entry = writing_.insert(writing_.end(), std::move(group));
  const auto apply = [&written = *entry](store::Transaction& tx) {
    for (const auto& result : written.results) store::end_attempt(tx, result.attempt);
    for (const auto& [generation, at] : written.starts) store::begin_attempt(tx, generation, at);
    for (const auto generation : written.returned) store::undo_attempt(tx, generation);
    for (const auto generation : written.expired) store::expire(tx, generation);
  };
  const auto done = [this, entry](const std::exception_ptr& failure) {
    Group written = std::move(*entry);
    writing_.erase(entry);
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const std::exception& cause) {
      return salvage(std::move(written), cause.what());
    }
    for (const auto& result : written.results) callbacks_.committed(result);
  };
  callbacks_.submit({.apply = apply, .done = done, .purpose = store::Purpose::result});
}

// The disk works, yet the group cannot be recorded. Halving finds the result at fault, which is then recorded as lost.
void Recorder::salvage(Group group, const std::string& cause) {
  auto& results = group.results;
  if (results.size() > 1) {
    const auto half = results.begin() + std::ssize(results) / 2;
    write({.results = {std::move_iterator(results.begin()), std::move_iterator(half)}});
    results.erase(results.begin(), half);
  } else if (!results.empty() && results[0].attempt.outcome.reason != Reason::runner_error) {
    store::Attempt& attempt = results[0].attempt;
    log::trouble(fmt::format("cannot record the result of job {}: {}", number(attempt.generation.job), cause));
    attempt = {.generation = attempt.generation,
               .started_at = attempt.started_at,
               .finished_at = attempt.finished_at,
               .outcome = {.reason = Reason::runner_error, .message = "its result was lost: " + printable(cause)}};
  } else {
    // The supervisor exits, and the workers keep these results for the next one.
    throw error(Code::internal, "cannot record what the workers report: {}", cause);
  }
  write(std::move(group));
}

bool Recorder::has_start(JobId job) const {
  return std::ranges::any_of(open_.starts, [&](const Start& start) { return start.generation.job == job; });
}

std::vector<Recorder::Start> Recorder::uncommitted_starts() const {
  std::vector<Start> starts;
  for (const auto& group : writing_) {
    starts.insert(starts.end(), group.starts.begin(), group.starts.end());
    for (const auto& result : group.results) starts.push_back({result.attempt.generation, result.attempt.started_at});
  }
  return starts;
}

Recorder::Starts Recorder::count_starts(const std::string& tenant, const std::string& pool) const {
  Starts count;
  const auto add = [&](const Group& group) {
    if (group.starts_by_tenant.contains(tenant)) count.of_tenant += group.starts_by_tenant.at(tenant);
    if (group.starts_by_pool.contains(pool)) count.in_pool += group.starts_by_pool.at(pool);
  };
  add(open_);
  std::ranges::for_each(writing_, add);
  return count;
}

bool Recorder::overloaded() const {
  Bytes backlog = open_.weight;
  for (const auto& group : writing_) backlog += group.weight;
  return backlog > heaviest_backlog;
}

}  // namespace cordon
