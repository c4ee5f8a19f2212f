#include "runner/nats/local_queue.hpp"

#include <algorithm>

#include "runner/protocol/query.hpp"

namespace cordon::nats {
namespace {

constexpr std::string_view fleet_batch = "cordon-nats";

}  // namespace

client::Client& LocalQueue::client() {
  supervisor_.set_tenant(tenant_);
  return supervisor_;
}

void LocalQueue::attach() {
  try {
    // Opening the batch again would make the replay of a failed job a retry.
    batch_ = get_batch(client(), fleet_batch);
  } catch (const Error& failure) {
    if (failure.code != Code::not_found) throw;
    batch_ = {};
  }
  // The batch is new, or someone has cancelled it whole, which closes it.
  if (!batch_.open) batch_ = open_batch(client(), fleet_batch, {});
  read_room();
  inherited_.clear();
  if (batch_.counts.unfinished() == 0) return;
  list_jobs(client(), {.batch = std::string(fleet_batch), .states = {State::queued, State::running}},
            [&](std::string_view text) { inherited_.insert(client::parse_record(text).id); });
}

void LocalQueue::read_room() {
  const auto status = client().call_json({.target = "/v1/status"});
  const auto is = [&](std::string_view flag) { return status.at(flag).as_bool(); };
  room_ = {.is_open = !is("paused") && !is("draining") && !is("shutting_down")};
  for (const auto& pool : status.at("pools").as_array()) room_.workers += pool.at("workers").as_int64();
  const auto& own = status.at("tenants").at(0);
  room_.max_running = own.at("max_running").is_null() ? room_.workers : own.at("max_running").as_int64();
  room_.max_queued = own.at("max_queued").as_int64();
  if (const auto* most = own.at("max_storage_bytes").if_int64()) room_.max_storage = Bytes{*most};
}

BulkAdmitted LocalQueue::submit(std::string_view lines) {
  auto answer = submit_lines(client(), lines, {.batch = fleet_batch});
  batch_.counts[State::queued] += std::ranges::count(answer.jobs, Admission::created, &Admitted::status);
  return answer;
}

std::vector<client::Record> LocalQueue::take_results() {
  auto results = read_results(client(), fleet_batch, {.after = batch_.cursor, .with_contents = true});
  batch_ = std::move(results.batch);
  for (const auto& record : results.records) inherited_.erase(record.id);
  return std::move(results.records);
}

std::vector<JobId> LocalQueue::unstarted_among(std::vector<JobId> ids) {
  std::vector<JobId> unstarted;
  retrying_ = 0;
  ids.insert(ids.end(), inherited_.begin(), inherited_.end());
  if (ids.empty() || batch_.counts[State::queued] == 0) return unstarted;
  // By ids, since a filter would go through the batch's history or the tenant's whole queue.
  list_jobs(client(), {.ids = std::move(ids)}, [&](std::string_view text) {
    const auto record = parse_json(text);
    if (record.at("state") != "queued") return;
    if (record.at("attempts") == 0) {
      unstarted.push_back(JobId(record.at("id").as_int64()));
    } else {
      ++retrying_;
    }
  });
  return unstarted;
}

void LocalQueue::recall(std::span<const JobId> ids) {
  if (ids.empty()) return;
  for (const auto& query : selection_queries({.ids = {ids.begin(), ids.end()}})) {
    client().call({.method = "POST", .target = "/v1/jobs/cancel?unstarted=true&" + query, .repeatable = true});
  }
}

void LocalQueue::act(client::Action action, std::span<const JobId> ids) {
  // An empty selection is every job.
  if (ids.empty()) return;
  const auto changes = act_on_jobs(client(), action, {.ids = {ids.begin(), ids.end()}});
  if (action == client::Action::retry) batch_.counts[State::queued] += changes.changed;
}

bool LocalQueue::was_cancelled(std::string_view line) {
  // Only a replay still tells how a removed job ended.
  return client().call_json({.method = "POST", .target = "/v1/jobs", .body = line}).at("state") == "cancelled";
}

}  // namespace cordon::nats
