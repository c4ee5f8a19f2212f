#include <algorithm>
#include <utility>

#include "base/version.hpp"
#include "runner/server/api/record_json.hpp"
#include "runner/server/api/reports.hpp"

namespace cordon::api {
namespace {

constexpr std::size_t tenants_in_status = 100;

json::value unless_zero(std::int64_t value) { return value != 0 ? json::value(value) : nullptr; }

json::object percentiles_json(const Histogram& histogram) {
  json::object object;
  for (const auto& [name, share] : {std::pair("p50", 0.5), std::pair("p95", 0.95), std::pair("p99", 0.99)}) {
    const auto time = histogram.percentile(share);
    object[name] = time ? json::value(milliseconds(*time)) : nullptr;
  }
  return object;
}

json::object tenant_json(Supervisor& supervisor, const store::Account& account) {
  const TenantConfig& config = supervisor.settings()->config.tenant(account.name);
  const auto [budget, period] = config.quota.cpu_budget;
  auto object = counts_json(account.jobs);
  object["name"] = account.name;
  object["weight"] = config.weight;
  object["max_queued"] = config.quota.max_queued;
  object["max_running"] = unless_zero(config.max_running);
  object["memory_bytes"] = supervisor.scheduler().memory_used(account.name).count;
  object["max_memory_bytes"] = unless_zero(config.max_memory.count);
  object["storage_bytes"] = account.storage().count;
  object["max_storage_bytes"] = unless_zero(config.quota.max_storage.count);
  object["cpu_used_ms"] = store::cpu_used(account, period, wall_now()) / 1ms;
  object["cpu_budget_ms"] = unless_zero(budget / 1ms);
  return object;
}

json::object worker_json(const WorkerView& worker) {
  const bool busy = store::is_set(worker.job);
  return {{"slot", worker.slot},
          {"pool", worker.pool},
          {"pid", unless_zero(worker.pid)},
          {"state", worker.state},
          {"job", unless_zero(number(worker.job))},
          {"tenant", busy ? json::value(worker.tenant) : nullptr},
          {"run_ms", busy ? json::value(milliseconds(worker.run_time)) : nullptr}};
}

void add_troubles(json::object& status, Supervisor& supervisor, const std::optional<std::string>& tenant) {
  auto& failures = status["recent_failures"].emplace_array();
  for (const auto& failure : supervisor.statistics().recent_failures) {
    if (failures.size() == Statistics::failures_shown || (tenant && failure.tenant != *tenant)) continue;
    failures.push_back({{"id", number(failure.job)},
                        {"tenant", failure.tenant},
                        {"reason", name(failure.reason)},
                        {"message", failure.message},
                        {"finished_at", to_string(failure.at)}});
  }
  auto& plugins = status["paused_plugins"].emplace_array();
  for (const auto& paused : supervisor.scheduler().paused_plugins()) {
    if (tenant && paused.tenant != *tenant) continue;
    plugins.push_back({{"plugin", paused.plugin},
                       {"tenant", paused.tenant},
                       {"failures", paused.failures},
                       {"retry_in_ms", std::max<std::int64_t>((paused.until - steady_now()) / 1ms, 0)},
                       {"message", paused.message}});
  }
}

}  // namespace

Covered::Covered(const CommittedCounters& counters, const std::optional<std::string>& tenant, std::size_t most_listed) {
  if (tenant) {
    listed = {sum = counters.account(*tenant)};
    return;
  }
  std::vector<const store::Account*> all;
  for (const auto& [name, account] : counters.accounts) {
    all.push_back(&account);
    for (const State state : all_states) sum.jobs[state] += account.jobs[state];
    sum.inputs += account.inputs;
    sum.results += account.results;
  }
  const auto end = all.begin() + static_cast<std::ptrdiff_t>(std::min(most_listed, all.size()));
  std::ranges::partial_sort(all, end, std::greater(), [](const store::Account* account) {
    return std::tuple(account->jobs.unfinished(), account->storage(), -std::to_underlying(account->id));
  });
  for (auto each = all.begin(); each != end; ++each) listed.push_back(**each);
}

std::string status_json(Supervisor& supervisor, const std::optional<std::string>& tenant) {
  const CommittedCounters& counters = supervisor.counters();
  const Covered covered(counters, tenant, tenants_in_status);
  const Figures& figures = supervisor.statistics().figures(tenant);
  std::int64_t finished = 0;
  for (const auto& [reason, count] : figures.outcomes) finished += count;

  auto status = counts_json(covered.sum.jobs);
  status["version"] = version();
  status["paused"] = counters.service.paused;
  status["draining"] = counters.service.draining;
  status["drained"] = counters.service.draining && supervisor.idle();
  status["shutting_down"] = supervisor.shutting_down();
  status["disk_full"] = !store::is_set(counters.disk.free);
  status["uptime_ms"] = (steady_now() - supervisor.statistics().started) / 1ms;
  status["oldest_wait_ms"] = milliseconds(supervisor.scheduler().oldest_wait(tenant, steady_now()));
  status["finished_total"] = finished;
  status["wait_ms"] = percentiles_json(figures.wait);
  status["run_ms"] = percentiles_json(figures.run);
  auto& pools = status["pools"].emplace_array();
  for (const auto& [name, pool] : supervisor.settings()->config.pools) {
    pools.push_back({{"name", name},
                     {"workers", pool.workers},
                     {"capacity", pool.capacity},
                     {"queued", tenant ? nullptr : json::value(counters.queued_in(name))}});
  }
  auto& workers = status["workers"].emplace_array();
  if (!tenant) std::ranges::transform(supervisor.workers(), std::back_inserter(workers), worker_json);
  auto& tenants = status["tenants"].emplace_array();
  for (const auto& account : covered.listed) tenants.push_back(tenant_json(supervisor, account));
  add_troubles(status, supervisor, tenant);
  return json::serialize(status);
}

}  // namespace cordon::api
