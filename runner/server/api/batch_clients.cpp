#include "runner/server/api/batch_clients.hpp"

#include "runner/protocol/job_spec.hpp"
#include "runner/server/api/request.hpp"

namespace cordon::api {

store::BatchRun BatchClients::run_of(const Request& request, const std::string& batch) {
  const auto name_in = [&](std::string_view parameter) {
    const auto text = request.query().text(parameter);
    if (text) in_context(parameter, [&] { check_name(*text); });
    return text.value_or("");
  };
  store::BatchRun run{.name = name_in("run"), .source = name_in("source")};
  if (!run.source.empty()) {
    if (run.name.empty()) throw Error(Code::usage, "source goes with run");
    const std::lock_guard lock(mutex_);
    std::erase_if(clients_, [](const auto& each) { return each.first.expired(); });
    clients_[request.connection.weak_from_this()] = {request.caller.tenant, batch, run.name};
    request.connection.keep_while_idle();
    if (steady_now() < reconnections_end_) seen_.insert({request.caller.tenant, batch, run.name});
  }
  run.connected = [this, tenant = request.caller.tenant, batch] {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> names;
    for (const auto& [connection, client] : clients_) {
      if (!connection.expired() && client.tenant == tenant && client.batch == batch) names.push_back(client.run);
    }
    return names;
  };
  return run;
}

Task<> BatchClients::await_reconnections(const Request& request, const std::string& batch) {
  const auto& tenant = request.caller.tenant;
  const auto was_seen = [&](const std::string& run) { return seen_.contains({tenant, batch, run}); };
  while (steady_now() < reconnections_end_) {
    std::vector<std::string> runs;
    co_await request.read([&](store::Database& db) {
      const auto account = store::find_account(db, tenant);
      const auto found = account ? store::find_batch(db, account->id, batch) : std::nullopt;
      if (found) runs = store::runs_with_source(db, found->id);
    });
    if (std::ranges::all_of(runs, was_seen)) break;
    co_await sleep(request.loop, 50ms);
  }
}

}  // namespace cordon::api
