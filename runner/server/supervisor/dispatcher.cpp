// The dispatcher's outward half: from a plan to a worker.
#include "runner/server/supervisor/dispatcher.hpp"

#include <boost/asio/post.hpp>

#include "runner/server/supervisor/log.hpp"

namespace cordon {
namespace {

std::vector<std::string> pool_of_each_slot(const Config& config) {
  std::vector<std::string> pools;
  for (const auto& [name, pool] : config.pools) pools.insert(pools.end(), pool.workers, name);
  return pools;
}

}  // namespace

Dispatcher::Slot::Slot(Dispatcher& owner, const sandbox::Host& host, scheduling::Slot index, std::string pool_name)
    : number(index),
      pool(std::move(pool_name)),
      process(owner.context_.loop, host, index,
              {.report = [&owner, this](wire::Report& report) { owner.on_report(*this, report); },
               .settled =
                   [&owner] {
                     owner.slot_changed_.raise();
                     owner.replan();
                   },
               .lost = [&owner, this](const std::string& cause) { owner.on_lost(*this, cause); }}),
      deadline(owner.context_.loop) {}

Dispatcher::Dispatcher(SupervisorContext& context, const sandbox::Host& host)
    : context_(context),
      scheduler_(pool_of_each_slot(context.settings->config)),
      recorder_(context.loop, context.storage, [this] { replan(); }),
      plan_timer_(context.loop),
      work_began_(context.loop),
      slot_changed_(context.loop) {
  for (auto& pool : pool_of_each_slot(context.settings->config)) {
    slots_.emplace_back(*this, host, static_cast<scheduling::Slot>(slots_.size()), std::move(pool));
  }
}

Dispatcher::~Dispatcher() = default;

Task<> Dispatcher::start() {
  for (auto& slot : slots_) detach(context_.loop, slot.process.supervise());
  detach(context_.loop, watch_for_hangs());
  while (!std::ranges::all_of(slots_, [](const Slot& slot) { return slot.process.ready(); })) {
    if (start_failure_) throw error(Code::internal, "a worker cannot provide the sandbox: {}", *start_failure_);
    co_await slot_changed_.wait();
  }
  warm_ = true;
  replan();
}

Task<> Dispatcher::close(Instant until) {
  for (auto& slot : slots_) slot.process.close();
  while (steady_now() < until &&
         std::ranges::any_of(slots_, [](const Slot& slot) { return slot.process.pid() != 0; })) {
    co_await slot_changed_.wait(until);
  }
  for (auto& slot : slots_) slot.process.kill("the supervisor stopped");
}

void Dispatcher::replan() {
  // Posted, so that one plan covers everything that is ready to be handled.
  if (!std::exchange(plan_posted_, true)) asio::post(context_.loop, [this] { plan(); });
}

void Dispatcher::set_halted(bool halted) {
  halted_ = halted;
  replan();
}

void Dispatcher::plan() {
  plan_posted_ = false;
  scheduler_.set_stopped(halted_ || !warm_ || recorder_.overloaded());
  const bool decided = recorder_.committed() >= decisive_flush_;
  for (auto& slot : slots_) {
    scheduler_.set_available(slot.number,
                             decided && slot.process.ready() && !slot.loading && !slot.process.has_unsent());
  }
  auto next = scheduler_.plan(steady_now());
  for (const auto& job : next.expired) recorder_.expired({job.id, job.generation});
  for (const auto slot : next.recalls) recall(slots_[slot]);
  for (const auto slot : next.evictions) slots_[slot].process.send(wire::Evict{});
  for (auto& grant : next.grants) hand_over(slots_[grant.slot], grant);

  // An idle worker means that there is CPU to spare, and perhaps a job that waits for one of these results.
  const bool spare_worker = std::ranges::any_of(slots_, [](const Slot& slot) { return slot.flights.empty(); });
  if (!next.expired.empty() ||
      (recorder_.has_results() && spare_worker && !(has_jobs() && scheduler_.has_ready_jobs()))) {
    recorder_.flush();
  }
  if (!has_jobs()) context_.watchers.notify(Topic::service);

  if (const auto due = scheduler_.next_timer(); due < planned_for_) {
    plan_timer_.expires_at(planned_for_ = due);
    plan_timer_.async_wait([this](const boost::system::error_code& cancelled) {
      if (cancelled) return;
      planned_for_ = scheduling::never;
      replan();
    });
  }
}

void Dispatcher::hand_over(Slot& slot, scheduling::Grant& grant) {
  slot.kind = std::move(grant.kind);
  slot.loading = true;
  std::vector<RunRequest> requests;
  for (const auto& job : grant.jobs) {
    requests.push_back({wire::Ticket(++last_ticket_), job});
    if (const auto known = uncommitted_.find(job.id); known != uncommitted_.end())
      requests.back().uncommitted = known->second;
    slot.flights.push_back({.ticket = requests.back().ticket, .job = job});
  }
  // A job with a deadline is always granted alone.
  if (const auto& first = requests.front(); first.job.deadline != scheduling::never) {
    slot.deadline.expires_at(first.job.deadline);
    slot.deadline.async_wait([this, &slot, due = first.ticket](const boost::system::error_code& cancelled) {
      if (cancelled || slot.flights.empty() || slot.flights.front().ticket != due) return;
      stop(slot, slot.flights.front(), Reason::deadline, "ran past its deadline; give it a later --deadline");
    });
  }
  work_began_.raise();
  detach(context_.loop, load_and_send(slot, std::move(requests)));
}

Task<> Dispatcher::load_and_send(Slot& slot, std::vector<RunRequest> requests) {
  const RunLoader loader{context_.settings, context_.storage.paths(), slot.kind, context_.counters.disk.free};
  std::vector<LoadedRun> runs(requests.size());
  bool failed = false;
  try {
    if (const auto& job = requests.front().job; job.at_most_once) {
      co_await context_.storage.write(
          [&](store::Transaction& tx) { store::begin_attempt(tx, {job.id, job.generation}, tx.now()); },
          store::Purpose::result);
    }
    if (loader.needs_disk(requests)) {
      co_await context_.storage.loaders().read([&](store::Database& db) { runs = loader.load(&db, requests); });
    } else {
      runs = loader.load(nullptr, requests);
    }
  } catch (const std::exception& failure) {
    log::trouble(fmt::format("cannot load job {}: {}", number(requests.front().job.id), failure.what()));
    failed = true;
  }
  send_loaded(slot, requests, runs);
  // The jobs are back in the queue, and must not be tried again in a tight loop.
  if (failed) co_await sleep(context_.loop, 1s);
  slot.loading = false;
  replan();
}

void Dispatcher::send_loaded(Slot& slot, const std::vector<RunRequest>& requests, std::vector<LoadedRun>& runs) {
  using Verdict = LoadedRun::Verdict;
  std::string orders;
  auto flight = std::ranges::find(slot.flights, requests.front().ticket, &Flight::ticket);
  // They are gone if the worker died meanwhile.
  if (flight == slot.flights.end()) {
    for (auto& run : runs) {
      if (!run.staged.empty()) context_.storage.discard(run.staged);
    }
    return;
  }
  auto position = flight - slot.flights.begin();
  for (auto& run : runs) {
    flight = slot.flights.begin() + position;
    const std::string order = std::move(run.order);
    flight->loaded = std::move(run);
    const Verdict verdict = flight->loaded.verdict;
    flight->withdrawn = flight->withdrawn || verdict == Verdict::stale;
    if (flight->withdrawn || flight->recalled || verdict == Verdict::postponed) {
      give_back(slot, flight);
    } else if (verdict == Verdict::failed) {
      on_finished(slot, flight, {.outcome = flight->loaded.failure});
    } else {
      flight->phase = Phase::sent;
      orders += order;
      ++position;
    }
  }
  slot.process.send_encoded(orders);
}

void Dispatcher::stop(Slot& slot, Flight& flight, Reason reason, std::string message, std::optional<Duration> grace) {
  flight.recalled = true;
  if (flight.phase == Phase::loading) return;
  slot.process.send(
      wire::Stop{flight.ticket, reason, std::move(message), grace.value_or(context_.settings->config.kill_grace)});
}

void Dispatcher::recall(Slot& slot) {
  for (auto& flight : slot.flights) flight.recalled = true;
  slot.process.send(wire::Recall{});
}

void Dispatcher::withdraw(JobId job) {
  if (scheduler_.remove(job)) return;
  for (auto& slot : slots_) {
    for (auto& flight : slot.flights) {
      if (flight.job.id == job) flight.withdrawn = true;
    }
  }
  cancel(job);
}

void Dispatcher::start_uncommitted(JobId id, store::RunnableJob job) {
  uncommitted_.emplace(id, std::move(job));
  replan();
}

void Dispatcher::abandon_uncommitted(JobId id) {
  if (uncommitted_.erase(id) == 0) return;
  withdraw(id);
  cancel(id, Duration::zero());
}

void Dispatcher::cancel(JobId job, std::optional<Duration> grace) {
  for (auto& slot : slots_) {
    for (auto& flight : slot.flights) {
      if (flight.job.id == job) stop(slot, flight, Reason::cancelled, "cancelled", grace);
    }
  }
}

void Dispatcher::interrupt_all() {
  shutting_down_ = true;
  for (auto& slot : slots_) {
    for (auto& flight : slot.flights)
      stop(slot, flight, Reason::interrupted, "stopped because the supervisor shut down");
  }
}

void Dispatcher::kill_busy_workers() {
  for (auto& slot : slots_) {
    if (!slot.flights.empty()) slot.process.kill("its job did not end when the supervisor shut down");
  }
}

}  // namespace cordon
