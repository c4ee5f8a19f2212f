// The scheduler's answers to `show` and `status`.
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/server/scheduler/scheduler.hpp"

namespace cordon::scheduling {

std::optional<std::string> Scheduler::explain(JobId id, Instant now) const {
  const Entry* entry = backlog_.find(id);
  if (entry == nullptr || entry->job.blocked) return std::nullopt;
  if (!entry->ready()) return fmt::format("its delay or back-off, for {} more", to_string(entry->job.not_before - now));
  const ClassQueue& lane = *entry->lane;
  const Tenant& tenant = *lane.queue->tenant;
  if (std::ranges::find(workers_, lane.queue->pool, &Worker::pool) == workers_.end()) {
    return fmt::format("pool {}, which is no longer configured", quoted(lane.kind.pool));
  }
  if (now < tenant.rules.held_until) return "its quota: " + tenant.rules.held_because;
  if (lane.plugin != nullptr && lane.plugin->breaker.open()) {
    return fmt::format("plugin {}, paused after {} crashes in a row: {}", quoted(lane.kind.plugin),
                       lane.plugin->breaker.failures(), lane.plugin->breaker.message());
  }
  if (!tenant.admits(now)) return fmt::format("a place under its tenant's max_running of {}", tenant.rules.max_running);
  if (lane.batch != nullptr && !lane.batch->admits(now)) {
    return fmt::format("a place under its batch's --jobs {}", lane.batch->rules.max_running);
  }
  for (const auto* budget : {&tenant.memory, &backlog_.memory}) {
    if (budget->fits(lane.kind.memory)) continue;
    return fmt::format("{} of memory, under {} of {}", to_string(lane.kind.memory),
                       budget == &tenant.memory ? "its tenant's max_memory" : "the host's memory_budget",
                       to_string(budget->limit()));
  }
  return fmt::format("a free worker in pool {}", quoted(lane.kind.pool));
}

Duration Scheduler::oldest_wait(const std::optional<std::string>& tenant, Instant now) const {
  const auto wait_of = [&](const Tenant& each) {
    return each.arrivals.empty() ? Duration::zero() : now - each.arrivals.front().job.not_before;
  };
  if (tenant) {
    const auto found = backlog_.tenants.find(*tenant);
    return found == backlog_.tenants.end() ? Duration::zero() : wait_of(found->second);
  }
  Duration oldest{};
  for (const auto& [name, each] : backlog_.tenants) oldest = std::max(oldest, wait_of(each));
  return oldest;
}

Bytes Scheduler::memory_used(const std::string& tenant) const {
  const auto found = backlog_.tenants.find(tenant);
  if (found == backlog_.tenants.end()) return {};
  Bytes used = found->second.memory.used();
  for (const Worker& worker : workers_) {
    if (worker.lease == nullptr && worker.resident && worker.resident->tenant == &found->second) {
      used += worker.resident->memory;
    }
  }
  return used;
}

std::vector<PausedPlugin> Scheduler::paused_plugins() const {
  std::vector<PausedPlugin> paused;
  for (const auto& [name, tenant] : backlog_.tenants) {
    for (const auto& [plugin, gate] : tenant.plugins) {
      const Breaker& breaker = gate.breaker;
      if (breaker.open())
        paused.push_back({name, plugin, breaker.failures(), breaker.paused_until(), breaker.message()});
    }
  }
  return paused;
}

}  // namespace cordon::scheduling
