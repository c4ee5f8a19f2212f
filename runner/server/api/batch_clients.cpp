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

}  // namespace cordon::api
