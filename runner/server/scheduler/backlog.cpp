#include "runner/server/scheduler/backlog.hpp"

#include <algorithm>
#include <utility>

namespace cordon::scheduling {
namespace {

Instant timer_of(const Entry& entry) {
  const Job& job = entry.job;
  return entry.ready() || job.blocked ? job.deadline : std::min(job.deadline, job.not_before);
}

}  // namespace

const ClassQueue* Backlog::add(const JobClass& kind, const Job& job, Instant now) {
  ClassQueue& lane = lane_for(kind);
  ++lane.users;
  remove(job.id);
  Entry& entry = entries_[job.id];
  entry.job = job;
  entry.lane = &lane;
  if (!job.blocked && job.not_before <= now) make_ready(entry);
  if (const auto timer = timer_of(entry); timer != never) timers_.emplace(timer, job.id);
  return entry.ready() && &lane.first() == &entry ? &lane : nullptr;
}

bool Backlog::remove(JobId id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return false;
  erase(found->second);
  return true;
}

Job Backlog::take_first(ClassQueue& lane) {
  const Job job = lane.first().job;
  withdraw_claims(lane);
  erase(*lane.ready.begin());
  return job;
}

std::vector<Job> Backlog::advance(Instant now) {
  std::vector<Job> expired;
  while (next_timer() <= now) {
    Entry& entry = entries_.at(timers_.begin()->second);
    if (entry.job.deadline <= now) {
      expired.push_back(entry.job);
      erase(entry);
      continue;
    }
    timers_.erase(timers_.begin());
    make_ready(entry);
    if (entry.job.deadline != never) timers_.emplace(entry.job.deadline, entry.job.id);
  }
  return expired;
}

void Backlog::charge(TenantQueue& queue, Duration worker_time) {
  queue.used += static_cast<double>(worker_time.count()) / queue.tenant->rules.weight;
  Pool& pool = *queue.pool;
  if (queue.is_linked()) {
    queue.unlink();
    pool.queues.insert(queue);
  }
  // Time that nobody else wanted is not held against the tenant later.
  pool.floor = std::max(pool.floor, pool.queues.empty() ? queue.used : pool.queues.begin()->used);
}

void Backlog::park(ClassQueue& lane, Gate& gate) {
  gate.parked.push_back(lane);
  withdraw_claims(lane);
  reorder(lane);
}

void Backlog::park(TenantQueue& queue) {
  queue.parked = true;
  if (memory.contested()) {
    for (const ClassQueue& lane : queue.lanes) memory.withdraw(&lane);
  }
  reorder(queue);
}

void Backlog::unpark(Gate& gate) {
  while (!gate.parked.empty()) {
    ClassQueue& lane = gate.parked.front();
    gate.parked.pop_front();
    reorder(lane);
  }
}

void Backlog::unpark(Tenant& tenant) {
  for (auto& [pool, queue] : tenant.queues) {
    if (std::exchange(queue.parked, false)) reorder(queue);
  }
}

void Backlog::release(ClassQueue& lane) {
  if (--lane.users > 0) return;
  if (lane.batch != nullptr && --lane.batch->lanes == 0) batches.erase(lane.kind.batch);
  lane.queue->tenant->lanes.erase({lane.queue->pool, lane.kind.batch, lane.kind.memory, lane.kind.plugin});
}

const Entry* Backlog::find(JobId id) const {
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : &found->second;
}

ClassQueue& Backlog::lane_for(const JobClass& kind) {
  Tenant& tenant = tenants[kind.tenant];
  Pool& pool = pools[kind.pool];
  ClassQueue& lane = tenant.lanes[{&pool, kind.batch, kind.memory, kind.plugin}];
  if (lane.queue != nullptr) return lane;
  lane.kind = kind;
  lane.queue = &tenant.queues[&pool];
  lane.queue->tenant = &tenant;
  lane.queue->pool = &pool;
  if (!kind.plugin.empty()) lane.plugin = &tenant.plugins[kind.plugin];
  if (kind.batch != 0) {
    lane.batch = &batches[kind.batch];
    ++lane.batch->lanes;
  }
  return lane;
}

void Backlog::make_ready(Entry& entry) {
  ClassQueue& lane = *entry.lane;
  auto& arrivals = lane.queue->tenant->arrivals;
  const bool oldest = !arrivals.empty() && entry.job.not_before < arrivals.front().job.not_before;
  oldest ? arrivals.push_front(entry) : arrivals.push_back(entry);
  lane.ready.insert(lane.ready.end(), entry);
  ++ready_count_;
  ++lane.ready_count;
  if (&lane.first() == &entry) reorder(lane);
}

void Backlog::erase(Entry& entry) {
  ClassQueue& lane = *entry.lane;
  const bool was_first = entry.ready() && &lane.first() == &entry;
  if (entry.ready()) {
    --ready_count_;
    --lane.ready_count;
  }
  if (const auto timer = timer_of(entry); timer != never) timers_.erase({timer, entry.job.id});
  entries_.erase(JobId(entry.job.id));
  if (lane.ready.empty()) withdraw_claims(lane);
  if (was_first) reorder(lane);
  release(lane);
}

void Backlog::reorder(ClassQueue& lane) {
  lane.SetHook::unlink();
  if (!lane.ready.empty() && !lane.ListHook::is_linked()) lane.queue->lanes.insert(lane);
  reorder(*lane.queue);
}

void Backlog::reorder(TenantQueue& queue) {
  if (queue.lanes.empty() || queue.parked) return queue.unlink();
  if (queue.is_linked()) return;
  queue.used = std::max(queue.used, queue.pool->floor);
  // Before its equals, so that a tenant who has just come is next.
  queue.pool->queues.insert_before(queue.pool->queues.lower_bound(queue), queue);
}

void Backlog::withdraw_claims(ClassQueue& lane) {
  memory.withdraw(&lane);
  lane.queue->tenant->memory.withdraw(&lane);
}

}  // namespace cordon::scheduling
