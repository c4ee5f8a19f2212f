#include "runner/server/api/request.hpp"

#include <algorithm>
#include <utility>

#include "runner/protocol/api_limits.hpp"
#include "runner/protocol/json.hpp"
#include "runner/server/api/routes.hpp"
#include "runner/server/supervisor/log.hpp"

namespace cordon::api {
namespace {

template <class Parse>
auto parse_parameter(std::string_view name, std::string_view value, Parse parse) {
  try {
    return parse(value);
  } catch (const Error& failure) {
    throw failure.within(name);
  }
}

std::string not_empty(std::string_view name, std::string value) {
  if (value.empty()) throw error(Code::usage, "{} is empty", name);
  return value;
}

void add_to_selection(store::Selection& selection, const std::string& name, const std::string& value) {
  if (name == "id") {
    for (const auto id : split(value, ',')) selection.ids.push_back(JobId(parse_parameter(name, id, parse_integer)));
  } else if (name == "state") {
    for (const auto state : split(value, ',')) selection.states.push_back(parse_parameter(name, state, parse_state));
  } else if (name == "label") {
    if (!value.contains('=')) throw error(Code::usage, "label: {} is not NAME=VALUE", quoted(value));
    selection.labels.push_back(value);
  }
}

}  // namespace

std::optional<std::string> Request::text(std::string_view name) const {
  std::optional<std::string> found;
  for (const auto& [key, value] : connection.head().query) {
    if (key == name && std::exchange(found, value)) throw error(Code::usage, "{} is given twice", name);
  }
  return found;
}

bool Request::flag(std::string_view name) const {
  const auto value = text(name).value_or("false");
  if (value == "true" || value == "1") return true;
  if (value == "false" || value == "0") return false;
  throw error(Code::usage, "{}: {} is neither true nor false", name, quoted(value));
}

std::int64_t Request::count(std::string_view name, std::int64_t otherwise) const {
  const auto value = text(name);
  const auto parsed = value ? parse_parameter(name, *value, parse_integer) : otherwise;
  if (parsed < 0) throw error(Code::usage, "{} cannot be negative", name);
  return parsed;
}

Instant Request::wait_end() const {
  return steady_now() + std::min(parse_parameter("wait", text("wait").value_or("0"), parse_duration), max_wait);
}

JobId Request::job_id() const {
  try {
    return JobId(parse_integer(subject()));
  } catch (const Error&) {
    throw error(Code::not_found, "there is no job {}; an id is a number", quoted(subject()));
  }
}

store::Selection Request::selection() const {
  store::Selection chosen = scope();
  if (connection.head().path.size() > 3 || connection.head().method == "DELETE") {
    chosen.ids = {job_id()};
    return chosen;
  }
  for (const auto& [name, value] : connection.head().query) add_to_selection(chosen, name, value);
  if (auto key = text("key")) chosen.key = not_empty("key", std::move(*key));
  if (auto batch = text("batch")) chosen.batch = not_empty("batch", std::move(*batch));
  std::ranges::sort(chosen.ids);
  chosen.ids.erase(std::unique(chosen.ids.begin(), chosen.ids.end()), chosen.ids.end());

  const bool all_tenants = flag("all_tenants");
  const bool filtered = !chosen.batch.empty() || !chosen.labels.empty() || !chosen.states.empty() || flag("all");
  if (int(filtered) + int(!chosen.ids.empty()) + int(!chosen.key.empty()) > 1) {
    throw Error(Code::usage, "select by ids, by a key, or by filters, but not by more than one of them");
  }
  if (all_tenants) {
    require_admin();
    if (!caller.sees_all) throw Error(Code::usage, "all_tenants cannot go with a named tenant");
  }
  chosen.current_only = flag("current");
  if (!chosen.names_jobs()) chosen.all_tenants = all_tenants;
  if (filtered || chosen.names_jobs() || connection.head().method == "GET") return chosen;
  throw Error(Code::usage, "no jobs are selected; give id, key, batch, label, state or all=true");
}

std::optional<std::string> Request::only_tenant() const {
  return caller.sees_all ? std::nullopt : std::optional(caller.tenant);
}

void Request::require_admin() const {
  if (!caller.admin) throw Error(Code::forbidden, "only an admin may do that: root, or a user listed under [admins]");
}

Task<> Request::read(HelperThreads::Work work) const {
  store::EndingId seen{};
  co_await storage.readers().read([&](store::Database& db) {
    seen = store::load_service(db).last_ending;
    work(db);
  });
  // A reader sees a commit a moment before the loop hears of it, and `status` must not lag behind this answer.
  if (seen <= supervisor.counters().service.last_ending) co_return;
  Signal committed(loop);
  const auto watch = supervisor.watch(Topic::commit, 0, committed);
  co_await committed.wait(steady_now() + 1s);
}

Task<> Request::heavy_read(HelperThreads::Work work) const {
  const auto permit = co_await heavy_work.enter();
  co_await read(std::move(work));
}

Task<bool> Request::wait(Instant until) const {
  if (supervisor.exiting() || steady_now() >= until) co_return false;
  co_return co_await connection.wait(until);
}

Task<> Request::send_json(std::string text, int status) const {
  text += '\n';
  return connection.send(status, json_type, std::move(text));
}

void Request::note(const Error& failure) const {
  if (failure.code == Code::internal) log::trouble(failure.what());
  if (!is_temporary(failure.code) && info(failure.code).http_status != 403) return;
  supervisor.count_refusal(caller.tenant, failure.code);
  log::refusal({.tenant = caller.tenant, .reason = info(failure.code).name}, failure.what());
}

Task<> Request::refuse(const Error& failure) const {
  note(failure);
  return send_problem(connection, failure);
}

Task<> send_problem(Connection& connection, const Error& failure) {
  const auto seconds = std::max<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(failure.retry_after).count(), 1);
  std::string headers;
  if (is_temporary(failure.code)) headers = fmt::format("Retry-After: {}\r\n", seconds);
  if (failure.code == Code::method_not_allowed)
    headers = fmt::format("Allow: {}\r\n", allowed_methods(connection.head()));
  return connection.send(info(failure.code).http_status, "application/problem+json", to_json(failure) + '\n', headers);
}

}  // namespace cordon::api
