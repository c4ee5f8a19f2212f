#include "runner/server/scheduler/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace cordon::scheduling {
namespace {

// The most jobs that a worker holds at once.
constexpr std::int64_t jobs_ahead = 256;
// How many kinds of job that lack memory one pick looks past.
constexpr int most_looks = 32;

// Grows by one for each quick job, so that a kind is trusted only as far as it has been seen.
std::int64_t window_of(const ClassQueue& lane, Duration time_ahead) {
  if (lane.plugin != nullptr && lane.plugin->breaker.failures() > 0) return 1;
  return std::clamp<std::int64_t>(std::min(lane.quick_streak, time_ahead / std::max(lane.usual_time, 1us)), 1,
                                  jobs_ahead);
}

// The window while others want the workers too.
std::int64_t shared_window_of(const ClassQueue& lane) { return window_of(lane, single_pace.time_ahead); }

bool has_rival(const TenantQueue& queue) {
  const auto& queues = queue.pool->queues;
  return !queues.empty() && (&*queues.begin() != &queue || &*queues.rbegin() != &queue);
}

std::int64_t window_of(const ClassQueue& lane) {
  if (has_rival(*lane.queue)) return shared_window_of(lane);
  // A share of what is left, so that the workers end together.
  return std::max(shared_window_of(lane),
                  std::min(window_of(lane, lane.kind.pace().time_ahead), lane.ready_count / lane.queue->pool->workers));
}

// A deadline is checked, and an at-most-once start committed, at the moment of granting.
bool runs_alone(const Job& job) { return job.at_most_once || job.deadline != never; }

Gate* closed_gate(const ClassQueue& lane, Instant now) {
  for (Gate* gate : {lane.batch, lane.plugin}) {
    if (gate != nullptr && !gate->admits(now)) return gate;
  }
  return nullptr;
}

}  // namespace

Scheduler::Scheduler(const std::vector<std::string>& slot_pools) {
  for (const auto& pool : slot_pools) ++workers_.emplace_back(&backlog_.pools[pool]).pool->workers;
}

void Scheduler::set_tenant(const std::string& name, TenantRules rules) {
  Tenant& tenant = backlog_.tenants[name];
  if (rules.held_until != Instant{} && tenant.rules.held_until == Instant{}) recall_ = true;
  wakeups_.erase({tenant.rules.held_until, &tenant});
  if (rules.held_until != Instant{} && rules.held_until != never) wakeups_.emplace(rules.held_until, &tenant);
  tenant.memory.set_limit(rules.max_memory);
  tenant.rules = std::move(rules);
  backlog_.unpark(tenant);
}

void Scheduler::forget_tenant(const std::string& name) {
  const auto found = backlog_.tenants.find(name);
  if (found == backlog_.tenants.end()) return;
  const Tenant* tenant = &found->second;
  const auto has_resident = [&](const Worker& worker) { return worker.resident && worker.resident->tenant == tenant; };
  if (!tenant->lanes.empty() || std::ranges::any_of(workers_, has_resident)) return;
  std::erase_if(wakeups_, [&](const auto& wakeup) { return wakeup.second == tenant; });
  backlog_.tenants.erase(found);
}

void Scheduler::set_batch(std::int64_t batch, BatchRules rules) {
  const auto found = backlog_.batches.find(batch);
  if (found == backlog_.batches.end()) return;
  if (rules.stopped && !found->second.rules.stopped) recall_ = true;
  found->second.rules = rules;
  backlog_.unpark(found->second);
}

bool Scheduler::counts_failures(std::int64_t batch) const {
  const auto found = backlog_.batches.find(batch);
  return found != backlog_.batches.end() && found->second.rules.counts_failures;
}

bool Scheduler::runs_last_of_kind(Slot slot) const {
  const Worker& worker = workers_.at(slot);
  return worker.jobs == 1 && worker.lease->ready.empty();
}

void Scheduler::set_stopped(bool stopped) {
  if (stopped && !stopped_) recall_ = true;
  stopped_ = stopped;
}

void Scheduler::reset_breakers() {
  for (auto& [name, tenant] : backlog_.tenants) {
    for (auto& [plugin, gate] : tenant.plugins) {
      gate.breaker = {};
      backlog_.unpark(gate);
    }
  }
}

void Scheduler::add(const JobClass& kind, const Job& job, Instant now) {
  const ClassQueue* lane = backlog_.add(kind, job, now);
  if (lane == nullptr) return;
  for (const Worker& worker : workers_) {
    if (worker.jobs < 2 || worker.pool != lane->queue->pool) continue;
    const bool same_tenant = worker.lease->queue == lane->queue;
    if (same_tenant ? job.priority > worker.priority : lane->queue->used <= worker.lease->queue->used) recall_ = true;
  }
}

void Scheduler::finished(Slot slot, const Outcome& outcome, Instant now) {
  Worker& worker = workers_.at(slot);
  ClassQueue& lane = *worker.lease;
  lane.usual_time = lane.quick_streak == 0 ? outcome.run_time : (lane.usual_time * 7 + outcome.run_time) / 8;
  const bool failure_counts = outcome.reason != Reason::none && counts_failures(lane.kind.batch);
  lane.quick_streak = outcome.run_time < lane.kind.pace().long_job && !failure_counts ? lane.quick_streak + 1 : 0;
  if (failure_counts) recall_ = true;
  if (lane.plugin != nullptr) {
    Breaker& breaker = lane.plugin->breaker;
    breaker.record(outcome, now);
    if (breaker.failures() > 0) recall_ = true;
    if (breaker.open()) wakeups_.emplace(breaker.paused_until(), lane.queue->tenant);
  }
  dropped(slot, now);
}

void Scheduler::returned(Slot slot, const Job& job, Instant now) {
  ClassQueue& lane = *workers_.at(slot).lease;
  backlog_.add(lane.kind, job, now);
  lane.quick_streak = std::min(lane.quick_streak, shared_window_of(lane));
  // The job in front is taking long, or was overtaken. Either way more would only come back too.
  workers_.at(slot).takes_more = false;
  dropped(slot, now);
}

void Scheduler::dropped(Slot slot, Instant now) {
  Worker& worker = workers_.at(slot);
  if (--worker.jobs > 0) return;
  charge(worker, now);
  ClassQueue& lane = *std::exchange(worker.lease, nullptr);
  Tenant& tenant = *lane.queue->tenant;
  --tenant.leases;
  tenant.memory.give_back(lane.kind.memory, worker.leased_at);
  backlog_.memory.give_back(lane.kind.memory, worker.leased_at);
  backlog_.unpark(tenant);
  for (Gate* gate : {lane.batch, lane.plugin}) {
    if (gate == nullptr) continue;
    --gate->leases;
    backlog_.unpark(*gate);
  }
  backlog_.release(lane);
}

void Scheduler::set_resident(Slot slot, bool kept) {
  Worker& worker = workers_.at(slot);
  worker.resident.reset();
  if (kept) worker.resident = {worker.lease->queue->tenant, worker.lease->plugin, worker.lease->kind.memory};
}

Plan Scheduler::plan(Instant now) {
  Plan plan{.expired = backlog_.advance(now)};
  wake_parked(now);
  const bool recall = std::exchange(recall_, false);
  std::map<Pool*, std::vector<Slot>> idle;
  for (Slot slot = 0; slot < workers_.size(); ++slot) {
    Worker& worker = workers_[slot];
    if (worker.lease == nullptr && worker.available) idle[worker.pool].push_back(slot);
    if (worker.lease != nullptr && now > worker.charged_until) charge(worker, now);
    // Even a lone job may not have started, if the worker has yet to get it.
    if ((recall && worker.jobs > (stopped_ ? 0 : 1)) || is_too_far_ahead(worker)) {
      plan.recalls.push_back(slot);
      worker.takes_more = false;
    }
  }
  if (stopped_) return plan;

  for (auto& [pool, slots] : idle) {
    while (ClassQueue* lane = slots.empty() ? nullptr : pick(*pool, now))
      lease(choose_worker(slots, *lane), *lane, now, plan);
  }
  for (Slot slot = 0; slot < workers_.size(); ++slot) top_up(slot, now, plan);
  return plan;
}

// However the other job became ready: it may have been delayed, or held by a quota.
bool Scheduler::is_too_far_ahead(const Worker& worker) {
  if (worker.lease == nullptr || !worker.takes_more || worker.jobs <= 2 * shared_window_of(*worker.lease)) return false;
  const TenantQueue& queue = *worker.lease->queue;
  return has_rival(queue) || (!queue.lanes.empty() && queue.lanes.begin()->first().job.priority > worker.priority);
}

Instant Scheduler::next_timer() const {
  return std::min(backlog_.next_timer(), wakeups_.empty() ? never : wakeups_.begin()->first);
}

void Scheduler::wake_parked(Instant now) {
  for (; !wakeups_.empty() && wakeups_.begin()->first <= now; wakeups_.erase(wakeups_.begin())) {
    Tenant& tenant = *wakeups_.begin()->second;
    backlog_.unpark(tenant);
    for (auto& [plugin, gate] : tenant.plugins) backlog_.unpark(gate);
  }
}

void Scheduler::charge(Worker& worker, Instant now) {
  backlog_.charge(*worker.lease->queue, now - std::exchange(worker.charged_until, now));
}

ClassQueue* Scheduler::pick(Pool& pool, Instant now) {
  int looks_left = most_looks;
  for (auto next = pool.queues.begin(); next != pool.queues.end() && looks_left > 0;) {
    TenantQueue& queue = *next++;
    if (!queue.tenant->admits(now)) {
      backlog_.park(queue);
    } else if (ClassQueue* lane = pick(queue, now, looks_left)) {
      return lane;
    }
  }
  return nullptr;
}

ClassQueue* Scheduler::pick(TenantQueue& queue, Instant now, int& looks_left) {
  int skipped = 0;
  for (auto next = queue.lanes.begin(); next != queue.lanes.end() && looks_left > 0;) {
    ClassQueue& lane = *next++;
    if (Gate* gate = closed_gate(lane, now)) {
      backlog_.park(lane, *gate);
    } else if (!queue.tenant->memory.admits(&lane, lane.kind.memory, now)) {
      backlog_.memory.withdraw(&lane);
      // A tenant's own limit must not use up the looks of the others.
      if (++skipped == most_looks) break;
    } else if (backlog_.memory.admits(&lane, lane.kind.memory, now)) {
      return &lane;
    } else {
      --looks_left;
    }
  }
  return nullptr;
}

Slot Scheduler::choose_worker(std::vector<Slot>& idle, const ClassQueue& lane) const {
  // Best is one with this plugin resident, and worst one that would have to end another.
  const auto best = std::ranges::min_element(idle, {}, [&](Slot slot) {
    const auto& resident = workers_[slot].resident;
    return !resident ? 1 : resident->plugin == lane.plugin ? 0 : 2;
  });
  const Slot slot = *best;
  idle.erase(best);
  return slot;
}

void Scheduler::lease(Slot slot, ClassQueue& lane, Instant now, Plan& plan) {
  Worker& worker = workers_[slot];
  Tenant& tenant = *lane.queue->tenant;
  worker.lease = &lane;
  worker.leased_at = worker.charged_until = now;
  worker.priority = lane.first().job.priority;
  worker.takes_more = !runs_alone(lane.first().job);
  ++lane.users;
  ++tenant.leases;
  for (Gate* gate : {lane.batch, lane.plugin}) {
    if (gate != nullptr) ++gate->leases;
  }
  plan.grants.push_back({slot, lane.kind, {backlog_.take_first(lane)}});
  worker.jobs = 1;
  tenant.memory.take(lane.kind.memory, now);
  backlog_.memory.take(lane.kind.memory, now);
  // Charged in advance, so that workers which are free together go to different tenants.
  charge(worker, now + std::max<Duration>(lane.usual_time, 1ms));
  evict_for(tenant, plan);
}

void Scheduler::top_up(Slot slot, Instant now, Plan& plan) {
  Worker& worker = workers_[slot];
  if (worker.lease == nullptr || !worker.available || !worker.takes_more) return;
  ClassQueue& lane = *worker.lease;
  TenantQueue& queue = *lane.queue;
  const bool fresh = worker.leased_at == now;
  if (!queue.is_linked() || (!fresh && &*queue.pool->queues.begin() != &queue)) return;
  const auto window = window_of(lane);
  if (worker.jobs > window / 2) return;
  // A lease that never ended would hold its memory, and its place under a lowered limit, for ever.
  const Tenant& tenant = *queue.tenant;
  if (backlog_.memory.contested() || tenant.memory.contested() || now < tenant.rules.held_until) return;
  if (tenant.rules.max_running != 0 && (tenant.leases > tenant.rules.max_running || tenant.queues.size() > 1)) return;
  if (lane.batch != nullptr && lane.batch->rules.stopped) return;

  auto grant = std::ranges::find(plan.grants, slot, &Grant::slot);
  while (worker.jobs < window && !queue.lanes.empty() && &*queue.lanes.begin() == &lane &&
         !runs_alone(lane.first().job)) {
    if (grant == plan.grants.end()) grant = plan.grants.insert(grant, {slot, lane.kind, {}});
    worker.priority = lane.first().job.priority;
    grant->jobs.push_back(backlog_.take_first(lane));
    ++worker.jobs;
  }
}

void Scheduler::evict_for(const Tenant& tenant, Plan& plan) {
  Bytes all_idle;
  Bytes own_idle;
  std::int64_t own_count = tenant.leases;
  for (Slot slot = 0; slot < workers_.size(); ++slot) {
    auto& resident = workers_[slot].resident;
    if (!resident || workers_[slot].lease != nullptr) continue;
    const bool own = resident->tenant == &tenant;
    const bool over_own = own && (!tenant.memory.fits(own_idle + resident->memory) ||
                                  (tenant.rules.max_running != 0 && own_count >= tenant.rules.max_running));
    if (over_own || !backlog_.memory.fits(all_idle + resident->memory)) {
      plan.evictions.push_back(slot);
      resident.reset();
      continue;
    }
    all_idle += resident->memory;
    if (!own) continue;
    own_idle += resident->memory;
    ++own_count;
  }
}

}  // namespace cordon::scheduling
