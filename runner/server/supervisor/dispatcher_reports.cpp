// The dispatcher's inward half: from a worker to the store, or back to the scheduler.
#include "runner/server/supervisor/dispatcher.hpp"
#include "runner/server/supervisor/log.hpp"

namespace cordon {
namespace {

bool uses_up_quota(const CommittedCounters& counters, const std::string& tenant, const store::Quota& quota,
                   const wire::Finished& job) {
  if (!store::is_set(quota.cpu_budget.period) && !store::is_set(quota.max_storage)) return false;
  const auto now = wall_now();
  auto account = counters.account(tenant);
  store::charge_cpu(account, quota.cpu_budget.period, job.outcome.cpu_time, now);
  account.results += job.standard_output.size + job.standard_error.size;
  for (const auto& output : job.outputs) account.results += output.content.size;
  return store::check_start(account, quota, counters.disk, now).has_value();
}

}  // namespace

void Dispatcher::on_report(Slot& slot, wire::Report& report) {
  const auto flight_of = [&](wire::Ticket ticket) {
    const auto found = std::ranges::find(slot.flights, ticket, &Flight::ticket);
    if (found == slot.flights.end()) throw Error(Code::internal, "it reported on a job that it does not have");
    return found;
  };
  if (const auto* started = std::get_if<wire::Started>(&report)) {
    const auto flight = flight_of(started->ticket);
    flight->phase = Phase::started;
    flight->started_at = started->at;
    flight->started = steady_now();
    if (!flight->job.at_most_once)
      recorder_.started({flight->job.id, flight->job.generation}, started->at, slot.kind.pace());
  } else if (auto* finished = std::get_if<wire::Finished>(&report)) {
    const auto flight = flight_of(finished->ticket);
    scheduler_.set_resident(slot.number, finished->resident_kept);
    on_finished(slot, flight, std::move(*finished));
  } else if (const auto* progress = std::get_if<wire::Progress>(&report)) {
    const auto flight = std::ranges::find(slot.flights, progress->ticket, &Flight::ticket);
    const std::array sizes{progress->stdout_size, progress->stderr_size};
    if (flight != slot.flights.end() && std::exchange(flight->log_sizes, sizes) != sizes) {
      // Whoever sees an attempt's output expects the attempt to be counted.
      if (recorder_.has_start(flight->job.id)) recorder_.flush();
      context_.watchers.notify(Topic::job_output, number(flight->job.id));
    }
  } else if (const auto* returned = std::get_if<wire::Returned>(&report)) {
    for (const auto ticket : returned->tickets) give_back(slot, flight_of(ticket));
  } else if (std::holds_alternative<wire::Evicted>(report)) {
    scheduler_.set_resident(slot.number, false);
  } else if (std::holds_alternative<wire::Flushed>(report)) {
    ++slot.flushes_answered;
    context_.watchers.notify(Topic::reports);
  }
}

Task<> Dispatcher::collect_reports() {
  std::vector<std::pair<const Slot*, std::uint64_t>> asked;
  for (auto& slot : slots_) {
    if (std::ranges::find(slot.flights, Phase::sent, &Flight::phase) == slot.flights.end()) continue;
    slot.process.send(wire::Flush{});
    asked.emplace_back(&slot, ++slot.flushes_asked);
  }
  const auto has_answered = [](const auto& each) { return each.first->flushes_answered >= each.second; };
  Signal answered(context_.loop);
  const Watchers::Watch watch(context_.watchers, Topic::reports, 0, answered);
  // Long enough for a worker that is busy with files, and no longer for one that hangs.
  const auto until = steady_now() + 3 * batch_pace.long_job;
  while (!std::ranges::all_of(asked, has_answered) && steady_now() < until) co_await answered.wait(until);
  recorder_.flush();
}

void Dispatcher::on_finished(Slot& slot, FlightRef flight, wire::Finished finished) {
  const auto now = steady_now();
  const scheduling::Job& job = flight->job;
  if (flight->phase == Phase::started && !flight->withdrawn) {
    const auto wait = std::max(flight->started - job.not_before, Duration::zero());
    context_.statistics.attempt_ended(slot.kind.tenant, wait, finished.outcome);
  }
  const store::Quota& quota = context_.settings->config.tenant(slot.kind.tenant).quota;
  const bool decisive = (finished.outcome.reason != Reason::none && scheduler_.counts_failures(slot.kind.batch)) ||
                        uses_up_quota(context_.counters, slot.kind.tenant, quota, finished);
  const bool may_end_batch = slot.kind.batch != 0 && scheduler_.runs_last_of_kind(slot.number);
  Outcome verdict = finished.outcome;
  if (finished.never_ready) verdict.reason = Reason::start_failed;
  scheduler_.finished(slot.number, verdict, now);

  // Files would make it long work, and the writer is everyone's.
  if (flight->read && !finished.staged && finished.outputs.empty()) recorder_.read_along(std::move(flight->read));
  store::Attempt attempt{.generation = {job.id, job.generation},
                         .started_at = flight->started_at,
                         .finished_at = std::max(wall_now(), flight->started_at),
                         .plugin_version = flight->loaded.plugin ? flight->loaded.plugin->version() : "",
                         .outcome = std::move(finished.outcome),
                         .by_shutdown = shutting_down_,
                         .standard_output = std::move(finished.standard_output),
                         .standard_error = std::move(finished.standard_error),
                         .outputs = std::move(finished.outputs),
                         .cpu_period = quota.cpu_budget.period};
  recorder_.finished(
      std::move(attempt),
      finished.staged ? wire::staging_path(context_.storage.paths().staging().native(), flight->ticket) : "",
      slot.kind.pace());
  if (decisive || may_end_batch || context_.watchers.has(Topic::job_end, number(job.id))) recorder_.flush();
  // Whether its batch or tenant may start another job is known only once this result is committed.
  if (decisive) decisive_flush_ = recorder_.flushed();
  forget(slot, flight);
}

void Dispatcher::on_lost(Slot& slot, const std::string& cause) {
  if (!warm_) {
    start_failure_ = cause;
    return slot_changed_.raise();
  }
  log::trouble(fmt::format("worker {} is being replaced: {}", slot.number, cause));
  ++context_.statistics.worker_restarts;
  work_began_.raise();
  slot.flushes_answered = slot.flushes_asked;
  scheduler_.set_resident(slot.number, false);
  for (bool is_first = true; !slot.flights.empty();) {
    const auto flight = slot.flights.begin();
    // A job that was sent may have started unheard. That counts if it is at-most-once, or was next the last time too.
    const bool suspect = std::exchange(is_first, false) && flight->phase == Phase::sent &&
                         std::exchange(slot.suspect, flight->job.id) == flight->job.id;
    if (flight->phase == Phase::started || suspect || (flight->phase == Phase::sent && flight->job.at_most_once)) {
      const auto run_time = flight->phase == Phase::started ? steady_now() - flight->started : Duration::zero();
      const Outcome outcome{
          .reason = Reason::interrupted, .message = "its worker was lost: " + printable(cause), .run_time = run_time};
      on_finished(slot, flight, {.outcome = outcome, .staged = true});
    } else {
      give_back(slot, flight);
    }
  }
  replan();
}

void Dispatcher::give_back(Slot& slot, FlightRef flight) {
  if (flight->withdrawn || flight->job.at_most_once) {
    // Its start is already in the store, which will announce it as queued again.
    if (!flight->withdrawn) recorder_.taken_back({flight->job.id, flight->job.generation});
    scheduler_.dropped(slot.number, steady_now());
  } else {
    scheduler_.returned(slot.number, flight->job, steady_now());
  }
  forget(slot, flight);
}

void Dispatcher::forget(Slot& slot, FlightRef flight) {
  if (!flight->loaded.staged.empty()) context_.storage.discard(flight->loaded.staged);
  slot.flights.erase(flight);
}

bool Dispatcher::read_with_result(JobId job, const std::shared_ptr<ReadAlong>& read) {
  for (auto& slot : slots_) {
    if (slot.flights.empty() || slot.flights.front().job.id != job || slot.flights.front().withdrawn) continue;
    slot.flights.front().read = read;
    return true;
  }
  return false;
}

void Dispatcher::on_child_signal() {
  for (auto& slot : slots_) slot.process.kill_if_stopped();
}

Task<> Dispatcher::watch_for_hangs() {
  for (;;) {
    co_await sleep(context_.loop, 1s);
    bool expecting = false;
    for (auto& slot : slots_) {
      if (slot.process.ready() && slot.flights.empty()) continue;
      expecting = true;
      if (!slot.process.ready() || slot.flights.front().phase != Phase::loading) slot.process.expect_news();
    }
    // An idle supervisor does not wake.
    if (!expecting) co_await work_began_.wait();
  }
}

bool Dispatcher::has_jobs() const {
  return std::ranges::any_of(slots_, [](const Slot& slot) { return !slot.flights.empty(); });
}

bool Dispatcher::has_idle_worker() const {
  return !halted_ && !scheduler_.has_ready_jobs() &&
         std::ranges::any_of(slots_, [](const Slot& slot) { return slot.flights.empty(); });
}

bool Dispatcher::idle() const {
  if (has_jobs() || !recorder_.idle()) return false;
  // With every worker free and a fresh plan, a job that is still queued is held by something other than time.
  const bool all_free =
      std::ranges::all_of(slots_, [](const Slot& slot) { return slot.process.ready() && !slot.loading; });
  return halted_ || !scheduler_.has_ready_jobs() || (all_free && !plan_posted_);
}

std::optional<LiveLogs> Dispatcher::live_logs(JobId job) const {
  for (const auto& slot : slots_) {
    if (slot.flights.empty()) continue;
    const Flight& flight = slot.flights.front();
    if (flight.job.id == job && flight.phase == Phase::started && !flight.withdrawn) {
      return LiveLogs{flight.loaded.attempt, flight.ticket, flight.log_sizes};
    }
  }
  return std::nullopt;
}

std::vector<WorkerView> Dispatcher::workers() const {
  std::vector<WorkerView> views;
  for (const auto& slot : slots_) {
    const pid_t pid = slot.process.pid();
    auto& view = views.emplace_back(slot.number, slot.pool, pid);
    view.state = pid == 0 ? "down" : !slot.process.ready() ? "starting" : slot.flights.empty() ? "idle" : "busy";
    if (slot.flights.empty()) continue;
    const Flight& flight = slot.flights.front();
    view.job = flight.job.id;
    view.tenant = slot.kind.tenant;
    if (flight.phase == Phase::started) view.run_time = steady_now() - flight.started;
  }
  return views;
}

}  // namespace cordon
