#include "runner/protocol/plugin_json.hpp"
#include "runner/server/api/handlers.hpp"
#include "runner/server/api/reports.hpp"
#include "runner/server/control/log.hpp"

namespace cordon::api {
namespace {

Task<> change_service(Request& request, std::string_view log_message, void (*change)(store::ServiceRow&)) {
  request.require_admin();
  const auto before = request.supervisor.counters().service;
  co_await request.storage.write([&](store::Transaction& tx) { change(tx.service()); }, store::Purpose::making_room);
  const auto& after = request.supervisor.counters().service;
  if (before.paused != after.paused || before.draining != after.draining) log::info(log_message);
}

}  // namespace

Task<> get_status(Request& request) {
  return request.send_json(status_json(request.supervisor, request.only_tenant()));
}

Task<> get_metrics(Request& request) {
  return request.connection.send(200, metrics_type, metrics_text(request.supervisor, request.only_tenant()));
}

Task<> get_plugins(Request& request) {
  const auto& registry = *request.settings->plugins;
  const bool all = request.connection.head().path.size() == 2;
  JsonObject answer;
  // Describing a plugin looks on disk for the programs that it needs.
  co_await request.heavy_read([&](store::Database&) {
    answer = all ? plugins_json(registry) : plugin_json(request.subject(), registry.entry(request.subject()));
  });
  co_await request.send_json(std::move(answer));
}

Task<> pause_service(Request& request) {
  co_await change_service(request, "paused: no job starts until `cordon resume`",
                          [](store::ServiceRow& service) { service.paused = true; });
  co_await get_status(request);
}

Task<> resume_service(Request& request) {
  co_await change_service(request, "resumed",
                          [](store::ServiceRow& service) { service.paused = service.draining = false; });
  co_await get_status(request);
}

Task<> restart_service(Request& request) {
  request.require_admin();
  request.connection.close_after_answer();
  co_await request.supervisor.restart();
  co_await get_status(request);
}

Task<> drain_service(Request& request) {
  const auto until = request.wait_end();
  co_await change_service(request, "draining: no job is accepted until `cordon resume`",
                          [](store::ServiceRow& service) { service.draining = true; });
  Supervisor& supervisor = request.supervisor;
  const auto watch = supervisor.watch(Topic::service, 0, request.connection.wake_signal());
  for (bool in_time = true; in_time && supervisor.counters().service.draining && !supervisor.idle();) {
    in_time = co_await request.wait(until);
  }
  co_await get_status(request);
}

}  // namespace cordon::api
