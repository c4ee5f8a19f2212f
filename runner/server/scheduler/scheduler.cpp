#include "runner/server/scheduler/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "sandbox/protocol/wire.hpp"

namespace cordon::scheduling {
namespace {

// The most jobs that a worker holds at once.
constexpr std::int64_t jobs_ahead = 256;
// How many classes of job that lack memory one pick looks past.
constexpr int most_looks = 32;

// Grows by one for each quick job, so that a class is trusted only as far as it has been seen.
std::int64_t window_of(const ClassQueue& class_queue) {
  if (class_queue.plugin != nullptr && class_queue.plugin->breaker.failures() > 0) return 1;
  const auto fitting = wire::time_ahead / std::max(class_queue.usual_time, 1us);
  return std::clamp<std::int64_t>(std::min(class_queue.quick_streak, fitting), 1, jobs_ahead);
}

// A deadline is checked, and a start recorded first, at the moment of granting.
bool first_runs_alone(const ClassQueue& class_queue) {
  const Job& job = class_queue.first().job;
  return job.record_start_first || class_queue.doubts_first() || job.deadline != never;
}

Gate* closed_gate(const ClassQueue& class_queue, Instant now) {
  for (Gate* gate : {class_queue.batch, class_queue.plugin}) {
    if (gate != nullptr && !gate->admits(now)) return gate;
  }
  return nullptr;
}

}  // namespace

void Scheduler::set_pool(Slot slot, const std::string& pool) {
  if (workers_.size() <= slot) workers_.resize(slot + 1);
  workers_[slot].pool = &backlog_.pools[pool];
}

void Scheduler::adopt(Slot slot, const JobClass& job_class, Job job, Instant now) {
  job.blocked = true;
  backlog_.add(job_class, job, now);
  begin_lease(workers_.at(slot), *backlog_.find(job.id)->class_queue, now);
  backlog_.remove(job.id);
}

void Scheduler::set_tenant(const std::string& name, TenantRules rules) {
  Tenant& tenant = backlog_.tenants[name];
  if (rules.held_until != Instant{} && tenant.rules.held_until == Instant{}) recall_jobs_of(&tenant);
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
  if (!tenant->class_queues.empty() || tenant->suspensions > 0 || std::ranges::any_of(workers_, has_resident)) return;
  std::erase_if(wakeups_, [&](const auto& wakeup) { return wakeup.second == tenant; });
  backlog_.tenants.erase(found);
}

void Scheduler::set_batch(std::int64_t batch, BatchRules rules) {
  const auto found = backlog_.batches.find(batch);
  if (found == backlog_.batches.end()) return;
  if (rules.stopped && !found->second.rules.stopped) recall_jobs_of(&found->second);
  found->second.rules = rules;
  backlog_.unpark(found->second);
}

bool Scheduler::counts_failures(std::int64_t batch) const {
  const auto found = backlog_.batches.find(batch);
  return found != backlog_.batches.end() && found->second.rules.counts_failures;
}

bool Scheduler::runs_last_of_class(Slot slot) const {
  const Worker& worker = workers_.at(slot);
  return worker.jobs == 1 && worker.lease->ready.empty();
}

void Scheduler::set_stopped(bool stopped) {
  if (std::exchange(stopped_, stopped) || !stopped) return;
  for (Worker& worker : workers_) worker.recall = true;
}

void Scheduler::suspend(const Suspension& suspension) {
  if (!suspension.tenant.empty()) {
    Tenant& tenant = backlog_.tenants.at(suspension.tenant);
    ++tenant.suspensions;
    recall_jobs_of(&tenant);
  }
  if (suspension.batch == 0) return;
  Gate& batch = backlog_.batches.at(suspension.batch);
  ++batch.suspensions;
  ++batch.users;
  recall_jobs_of(&batch);
}

void Scheduler::resume(const Suspension& suspension) {
  if (!suspension.tenant.empty()) {
    Tenant& tenant = backlog_.tenants.at(suspension.tenant);
    --tenant.suspensions;
    backlog_.unpark(tenant);
  }
  if (suspension.batch == 0) return;
  Gate& batch = backlog_.batches.at(suspension.batch);
  --batch.suspensions;
  backlog_.unpark(batch);
  if (--batch.users == 0) backlog_.batches.erase(suspension.batch);
}

void Scheduler::recall_jobs_of(const void* owner) {
  for (Worker& worker : workers_) {
    const ClassQueue* lease = worker.lease;
    if (lease != nullptr && (lease->queue->tenant == owner || lease->batch == owner || lease->plugin == owner))
      worker.recall = true;
  }
}

void Scheduler::reset_breakers() {
  for (auto& [name, tenant] : backlog_.tenants) {
    for (auto& [plugin, gate] : tenant.plugins) {
      gate.breaker = {};
      backlog_.unpark(gate);
    }
  }
}

void Scheduler::add(const JobClass& job_class, const Job& job, Instant now) {
  const ClassQueue* class_queue = backlog_.add(job_class, job, now);
  if (class_queue == nullptr) return;
  for (Worker& worker : workers_) {
    if (worker.jobs < 2 || worker.pool != class_queue->queue->pool) continue;
    const bool same_tenant = worker.lease->queue == class_queue->queue;
    if (same_tenant ? job.priority > worker.priority : class_queue->queue->used <= worker.lease->queue->used)
      worker.recall = true;
  }
}

void Scheduler::finished(Slot slot, const Outcome& outcome, Instant now) {
  Worker& worker = workers_.at(slot);
  ClassQueue& class_queue = *worker.lease;
  class_queue.usual_time =
      class_queue.quick_streak == 0 ? outcome.run_time : (class_queue.usual_time * 7 + outcome.run_time) / 8;
  const bool failure_counts = outcome.reason != Reason::none && counts_failures(class_queue.job_class.batch);
  class_queue.quick_streak = outcome.run_time < wire::long_job && !failure_counts ? class_queue.quick_streak + 1 : 0;

  if (class_queue.plugin != nullptr) {
    Breaker& breaker = class_queue.plugin->breaker;
    breaker.record(outcome, now);
    if (breaker.failures() > 0) recall_jobs_of(class_queue.plugin);
    if (breaker.open()) wakeups_.emplace(breaker.paused_until(), class_queue.queue->tenant);
  }
  dropped(slot, now);
}

void Scheduler::returned(Slot slot, const Job& job, Instant now) {
  ClassQueue& class_queue = *workers_.at(slot).lease;
  backlog_.add(class_queue.job_class, job, now);
  class_queue.quick_streak = std::min(class_queue.quick_streak, window_of(class_queue));
  // The job in front is taking long, or was overtaken. Either way more would only come back too.
  workers_.at(slot).takes_more = false;
  dropped(slot, now);
}

void Scheduler::dropped(Slot slot, Instant now) {
  Worker& worker = workers_.at(slot);
  if (--worker.jobs > 0) return;
  charge(worker, now);
  ClassQueue& class_queue = *std::exchange(worker.lease, nullptr);
  Tenant& tenant = *class_queue.queue->tenant;
  --tenant.leases;
  tenant.memory.release(class_queue.job_class.memory, worker.leased_at);
  backlog_.memory.release(class_queue.job_class.memory, worker.leased_at);
  backlog_.unpark(tenant);
  for (Gate* gate : {class_queue.batch, class_queue.plugin}) {
    if (gate == nullptr) continue;
    --gate->leases;
    backlog_.unpark(*gate);
  }
  backlog_.release(class_queue);
}

void Scheduler::set_resident(Slot slot, bool kept) {
  Worker& worker = workers_.at(slot);
  worker.resident.reset();
  if (kept) worker.resident = {worker.lease->queue->tenant, worker.lease->plugin, worker.lease->job_class.memory};
}

Plan Scheduler::plan(Instant now) {
  Plan plan{.expired = backlog_.advance(now)};
  wake_parked(now);

  std::map<Pool*, std::vector<Slot>> idle;
  for (Slot slot = 0; slot < workers_.size(); ++slot) {
    Worker& worker = workers_[slot];
    if (worker.lease == nullptr && worker.available) idle[worker.pool].push_back(slot);
    if (worker.lease != nullptr && now > worker.charged_until) charge(worker, now);
    // Even a lone job may not have started, if the worker has yet to get it.
    if (std::exchange(worker.recall, false) && worker.jobs > (stopped_ ? 0 : 1)) {
      plan.recalls.push_back(slot);
      worker.takes_more = false;
    }
  }
  if (stopped_) return plan;

  for (auto& [pool, slots] : idle) {
    while (ClassQueue* class_queue = slots.empty() ? nullptr : pick(*pool, now))
      lease(choose_worker(slots, *class_queue), *class_queue, now, plan);
  }
  for (Slot slot = 0; slot < workers_.size(); ++slot) top_up(slot, now, plan);
  return plan;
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
    } else if (ClassQueue* class_queue = pick(queue, now, looks_left)) {
      return class_queue;
    }
  }
  return nullptr;
}

ClassQueue* Scheduler::pick(TenantQueue& queue, Instant now, int& looks_left) {
  int skipped = 0;
  for (auto next = queue.class_queues.begin(); next != queue.class_queues.end() && looks_left > 0;) {
    ClassQueue& class_queue = *next++;
    if (Gate* gate = closed_gate(class_queue, now)) {
      backlog_.park(class_queue, *gate);
    } else if (!queue.tenant->memory.admits(&class_queue, class_queue.job_class.memory, now)) {
      backlog_.memory.drop_claim(&class_queue);
      // A tenant's own limit must not use up the looks of the others.
      if (++skipped == most_looks) break;
    } else if (backlog_.memory.admits(&class_queue, class_queue.job_class.memory, now)) {
      return &class_queue;
    } else {
      --looks_left;
    }
  }
  return nullptr;
}

Slot Scheduler::choose_worker(std::vector<Slot>& idle, const ClassQueue& class_queue) const {
  // Best is one with this plugin resident, and worst one that would have to end another.
  const auto best = std::ranges::min_element(idle, {}, [&](Slot slot) {
    const auto& resident = workers_[slot].resident;
    return !resident ? 1 : resident->plugin == class_queue.plugin ? 0 : 2;
  });
  const Slot slot = *best;
  idle.erase(best);
  return slot;
}

void Scheduler::lease(Slot slot, ClassQueue& class_queue, Instant now, Plan& plan) {
  Worker& worker = workers_[slot];
  begin_lease(worker, class_queue, now);
  worker.priority = class_queue.first().job.priority;
  worker.takes_more = !first_runs_alone(class_queue);
  plan.grants.push_back({slot, class_queue.job_class, {backlog_.take_first(class_queue)}});
  // Charged in advance, so that workers which are free together go to different tenants.
  charge(worker, now + std::max<Duration>(class_queue.usual_time, 1ms));
  evict_for(*class_queue.queue->tenant, plan);
}

void Scheduler::begin_lease(Worker& worker, ClassQueue& class_queue, Instant now) {
  Tenant& tenant = *class_queue.queue->tenant;
  worker.lease = &class_queue;
  worker.leased_at = worker.charged_until = now;
  worker.jobs = 1;
  worker.takes_more = false;
  ++class_queue.users;
  ++tenant.leases;
  for (Gate* gate : {class_queue.batch, class_queue.plugin}) {
    if (gate != nullptr) ++gate->leases;
  }
  // The queue's own claim ends here, so that this memory does not count against it.
  backlog_.drop_claims(class_queue);
  tenant.memory.take(class_queue.job_class.memory, now);
  backlog_.memory.take(class_queue.job_class.memory, now);
}

void Scheduler::top_up(Slot slot, Instant now, Plan& plan) {
  Worker& worker = workers_[slot];
  if (worker.lease == nullptr || !worker.available || !worker.takes_more) return;
  ClassQueue& class_queue = *worker.lease;
  TenantQueue& queue = *class_queue.queue;
  const bool fresh = worker.leased_at == now;
  if (!queue.is_linked() || (!fresh && &*queue.pool->queues.begin() != &queue)) return;
  const auto window = window_of(class_queue);
  if (worker.jobs > window / 2) return;
  // A lease that never ended would hold its memory, and its place under a lowered limit, for ever.
  const Tenant& tenant = *queue.tenant;
  if (backlog_.memory.contested() || tenant.memory.contested() || now < tenant.rules.held_until ||
      tenant.suspensions > 0)
    return;
  if (tenant.rules.max_running != 0 && (tenant.leases > tenant.rules.max_running || tenant.queues.size() > 1)) return;
  if (class_queue.batch != nullptr && (class_queue.batch->rules.stopped || class_queue.batch->suspensions > 0)) return;

  auto grant = std::ranges::find(plan.grants, slot, &Grant::slot);
  while (worker.jobs < window && !queue.class_queues.empty() && &*queue.class_queues.begin() == &class_queue &&
         !first_runs_alone(class_queue)) {
    if (grant == plan.grants.end()) grant = plan.grants.insert(grant, {slot, class_queue.job_class, {}});
    worker.priority = class_queue.first().job.priority;
    grant->jobs.push_back(backlog_.take_first(class_queue));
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
