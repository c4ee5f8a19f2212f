#include "runner/server/supervisor/supervisor.hpp"

#include "runner/server/supervisor/log.hpp"
#include "store/admission.hpp"

namespace cordon {
namespace {

constexpr std::size_t action_step = 500;
// For each stage of a shutdown that should take no time at all, but might hang.
constexpr Duration shutdown_margin = 3s;

}  // namespace

Supervisor::Supervisor(Loop& main_loop, Storage& opened, SharedSettings initial, const sandbox::Host& host)
    : SupervisorContext{main_loop, opened, std::move(initial)}, dispatcher(*this, host), janitor(*this) {
  dispatcher.scheduler().set_memory_budget(settings->config.memory_budget);
}

Task<> Supervisor::start() {
  storage.start([this](const store::Changes& changes) { apply(changes); });
  co_await dispatcher.start();
  detach(loop, janitor.run());
}

void Supervisor::apply_settings(SharedSettings fresh) {
  settings = std::move(fresh);
  dispatcher.scheduler().set_memory_budget(settings->config.memory_budget);
  dispatcher.scheduler().reset_breakers();
  for (const auto& [name, account] : counters.accounts) apply_rules(account);
  dispatcher.replan();
  janitor.wake();
}

void Supervisor::apply(const store::Changes& changes) {
  for (const auto& tenant : changes.forgotten_tenants) {
    statistics.by_tenant.erase(tenant);
    dispatcher.scheduler().forget_tenant(tenant);
  }
  counters.update(changes);
  for (const auto& account : changes.accounts) apply_rules(account);
  if (store::is_set(changes.commit_time)) statistics.commit_time.add(changes.commit_time);

  const auto wall = wall_now();
  const auto now = steady_now();
  for (const auto& event : changes.events) {
    if (const auto* queued = std::get_if<store::Queued>(&event)) {
      if (!dispatcher.note_committed(queued->job.id)) enqueue(*queued, wall, now);
    } else if (const auto* advanced = std::get_if<store::Advanced>(&event)) {
      watchers.notify(Topic::job_output, number(advanced->job));
    } else if (const auto* stop = std::get_if<store::StopWanted>(&event)) {
      dispatcher.cancel(stop->job);
    } else if (const auto* erased = std::get_if<store::FailureErased>(&event)) {
      std::erase_if(statistics.recent_failures, [&](const Failure& each) { return each.job == erased->job; });
    } else {
      const auto& ended = std::get<store::Ended>(event);
      if (ended.withdrawn) dispatcher.withdraw(ended.job);
      statistics.job_ended(ended.job, ended.tenant, ended.reason, ended.message);
      if (ended.state == State::failed) log::job_failed({ended.job, ended.tenant, name(ended.reason)}, ended.message);
      if (ended.reason == Reason::runner_error && !store::is_set(changes.disk.free) &&
          !std::exchange(awaiting_disk_, true)) {
        detach(loop, await_disk());
      }
      watchers.notify(Topic::job_end, number(ended.job));
    }
  }

  for (const auto& batch : changes.batches) {
    dispatcher.scheduler().set_batch(std::to_underlying(batch.id),
                                     {batch.max_running, batch.max_failures != 0, batch.stopped()});
    if (batch.stopped() && batch.jobs[State::queued] > 0 && being_cancelled_.insert(batch.id).second) {
      detach(loop, cancel_stopped_batch(batch));
    }
    watchers.notify(Topic::batch, Watchers::subject_of(batch.name));
  }
  watchers.notify(Topic::commit);
  if (changes.garbage) janitor.wake();
  if (changes.log_holds_erased) janitor.try_again();
  dispatcher.set_halted(changes.service.paused || shutting_down_ || awaiting_disk_);
}

// The store's times are the wall clock's, so that they outlast a restart. From here on they are monotonic.
void Supervisor::enqueue(const store::Queued& queued, Timestamp wall, Instant now) {
  const store::JobRow& row = queued.job;
  // Timers count nanoseconds, which overflow in 292 years.
  const auto monotonic = [&](Timestamp time) { return now + std::min<Duration>(time - wall, std::chrono::years(100)); };
  const bool delayed = store::is_set(row.progress.not_before);
  const scheduling::JobClass kind{queued.tenant, row.terms.pool, row.terms.plugin, std::to_underlying(row.batch),
                                  row.terms.memory};
  const scheduling::Job job{
      .id = row.id,
      .generation = row.progress.generation,
      .priority = static_cast<std::int32_t>(row.terms.priority),
      .blocked = row.progress.blockers > 0,
      .at_most_once = row.terms.at_most_once,
      .not_before = delayed ? monotonic(row.progress.not_before) : std::min(monotonic(row.submitted_at), now),
      .deadline = store::is_set(row.progress.deadline) ? monotonic(row.progress.deadline) : scheduling::never};
  dispatcher.scheduler().add(kind, job, now);
}

void Supervisor::apply_rules(const store::Account& account) {
  const TenantConfig& config = settings->config.tenant(account.name);
  scheduling::TenantRules rules{config.weight, config.max_running, config.max_memory};
  if (const auto held = hold_on(account)) {
    rules.held_until = held->waitable ? steady_now() + held->retry_after : scheduling::never;
    rules.held_because = held->cause();
  }
  dispatcher.scheduler().set_tenant(account.name, std::move(rules));
}

std::optional<Error> Supervisor::hold_on(const store::Account& account) const {
  return store::check_start(account, settings->config.tenant(account.name).quota, counters.disk, wall_now());
}

std::string Supervisor::explain_wait(JobId job) {
  if (shutting_down_) return "the supervisor's next start";
  if (counters.service.paused) return "`cordon resume`: the supervisor is paused";
  if (awaiting_disk_) return "room on the supervisor's disk";
  return dispatcher.scheduler().explain(job, steady_now()).value_or("its worker, which is about to start it");
}

void Supervisor::check_not_shutting_down() const {
  if (!shutting_down_) return;
  Error refused(Code::shutting_down, "the supervisor is shutting down; try again when it has restarted");
  refused.retry_after = 1s;
  throw Error(refused);
}

void Supervisor::check_accepting() const {
  check_not_shutting_down();
  if (auto refused = store::check_draining(counters.service)) throw Error(*refused);
}

Task<Acted> Supervisor::act(store::Selection selection, store::Order order, store::Purpose purpose, Action action) {
  Acted total;
  JobId after{};
  do {
    Acted step;
    JobId next{};
    // A job that has started or ended must not be taken for a queued one.
    co_await dispatcher.collect_reports();
    co_await storage.write(
        [&](store::Transaction& tx) {
          if (!store::is_set(after)) store::require_named_jobs(tx.db, selection);
          const auto page = store::select_page(tx.db, selection, order, after, action_step);
          step = {};
          next = page.next;
          for (const auto& job : page.jobs) {
            step = {step.matched + 1, step.changed + action(tx, job.id)};
            if (!tx.erased_enough()) continue;
            next = job.id;
            break;
          }
        },
        purpose);
    total = {total.matched + step.matched, total.changed + step.changed};
    after = next;
  } while (store::is_set(after));
  co_return total;
}

Task<Acted> Supervisor::cancel(store::Selection selection, std::string message) {
  // Newest first, so that a job is cancelled before the one it comes after, and does not fail as `dependency`.
  return act(
      std::move(selection), store::Order::newest_first, store::Purpose::request,
      [message = std::move(message)](store::Transaction& tx, JobId job) { return store::cancel(tx, job, message); });
}

Task<> Supervisor::cancel_stopped_batch(store::Batch batch) {
  const store::Selection selection{
      .tenant = counters.tenant_names.at(batch.tenant), .batch = batch.name, .states = {State::queued}};
  const auto message = fmt::format("cancelled because {} jobs of its batch had failed", batch.max_failures);
  // It may be opened again meanwhile, and a job that is retrying may come back to the queue.
  const Action action = [&](store::Transaction& tx, JobId job) {
    return tx.batch(batch.id).stopped() && store::cancel(tx, job, message);
  };
  for (bool again = true; again;) {
    bool failed = false;
    try {
      co_await act(selection, store::Order::newest_first, store::Purpose::request, action);
      co_await storage.write([&](store::Transaction& tx) {
        again = tx.batch(batch.id).stopped() && tx.batch(batch.id).jobs[State::queued] > 0;
      });
    } catch (const std::exception& failure) {
      log::trouble(fmt::format("cannot stop batch {}: {}", quoted(batch.name), failure.what()));
      failed = true;
    }
    if (failed) co_await sleep(loop, 1s);
  }
  being_cancelled_.erase(batch.id);
}

// Small jobs can end on the reserve. Once one has failed for lack of space, the rest wait rather than follow it.
Task<> Supervisor::await_disk() {
  log::trouble("the disk is full; no job starts until there is room");
  while (!store::is_set(counters.disk.free)) {
    co_await sleep(loop, 500ms);
    storage.submit({.apply = [](store::Transaction&) {}, .done = [](const std::exception_ptr&) {}});
  }
  awaiting_disk_ = false;
  dispatcher.set_halted(counters.service.paused || shutting_down_);
}

Task<> Supervisor::wait_until(std::function<bool()> done, Instant until) {
  const Watchers::Watch watch(watchers, Topic::service, 0, shutdown_news_);
  while (!done() && steady_now() < until) co_await shutdown_news_.wait(until);
}

void Supervisor::hurry() {
  hurried_ = true;
  shutdown_news_.raise();
}

Task<> Supervisor::shut_down() {
  shutting_down_ = true;
  dispatcher.set_halted(true);
  const auto no_jobs = [this] { return !dispatcher.has_jobs(); };
  co_await wait_until([&] { return no_jobs() || hurried_; }, steady_now() + settings->config.shutdown_timeout);
  if (dispatcher.has_jobs()) log::info("stopping the jobs that are still running");
  dispatcher.interrupt_all();
  co_await wait_until(no_jobs, steady_now() + settings->config.kill_grace + shutdown_margin);
  dispatcher.kill_busy_workers();
  co_await wait_until([this] { return dispatcher.idle(); }, steady_now() + shutdown_margin);
  if (!dispatcher.idle()) log::error("some results could not be written; those jobs run again after the next start");
  exiting_ = true;
  watchers.notify_all();
}

}  // namespace cordon
