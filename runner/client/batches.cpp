#include "runner/client/batches.hpp"

#include <algorithm>

#include <boost/json/monotonic_resource.hpp>

#include "runner/protocol/frames.hpp"

namespace cordon::client {
namespace {

constexpr std::array<std::string_view, 5> status_names{"created", "replayed", "skipped", "retried", "elsewhere"};

std::string batch_path(std::string_view name) { return "/v1/batches/" + percent_encode(name); }

BatchState parse_batch(std::string_view text) {
  const auto parsed = parse_json(text);
  const auto& fields = parsed.as_object();
  BatchState batch{.open = fields.at("open").as_bool(),
                   .called_off = fields.at("called_off").as_bool(),
                   .stopped = fields.at("stopped").as_bool(),
                   .blocked = std::string(text_of(fields, "blocked")),
                   .cursor = fields.at("cursor").as_int64()};
  batch.counts.add(fields);
  return batch;
}

Admission parse_admission(const json::object& fields) {
  const auto* status = std::ranges::find(status_names, text_of(fields, "status"));
  if (status == status_names.end()) throw Error(Code::internal, "the supervisor gave a job an unknown status");
  return {JobId(fields.at("id").as_int64()), static_cast<Admitted>(status - status_names.begin())};
}

}  // namespace

std::string_view status_name(Admitted status) { return status_names.at(static_cast<std::size_t>(status)); }

BatchState open_batch(Client& client, std::string_view name, const BatchLimits& limits) {
  json::object fields;
  if (limits.max_running) fields["max_running"] = *limits.max_running;
  if (limits.max_failures) fields["max_failures"] = *limits.max_failures;
  return parse_batch(client.call({.method = "PUT", .target = batch_path(name), .body = json::serialize(fields)}));
}

BatchState get_batch(Client& client, std::string_view name) {
  return parse_batch(client.call({.target = batch_path(name)}));
}

std::vector<bool> look_up_items(Client& client, std::string_view batch, std::span<const std::string_view> items) {
  const auto body = json::serialize(json::object{{"items", json::array(items.begin(), items.end())}});
  const auto answer = client.call_json({.method = "POST", .target = batch_path(batch) + "/lookup", .body = body});
  std::vector<bool> known;
  for (const auto& state : answer.at("states").as_array()) known.push_back(!state.is_null());
  return known;
}

BulkAnswer submit_lines(Client& client, std::string_view lines, BulkTarget target) {
  std::string path = "/v1/jobs/bulk";
  if (!target.batch.empty()) path += fmt::format("?batch={}&last={}", percent_encode(target.batch), target.last);
  json::monotonic_resource memory;
  const auto parsed =
      parse_json(client.call({.method = "POST", .target = path, .body = lines, .interruptible = false}), &memory);
  BulkAnswer answer;
  for (const auto& job : parsed.at("jobs").as_array()) answer.jobs.push_back(parse_admission(job.as_object()));
  if (const auto& refused = parsed.at("refused"); !refused.is_null()) answer.refused = from_problem(refused);
  return answer;
}

void check_lines(Client& client, std::string_view lines) {
  client.call({.method = "POST", .target = "/v1/jobs/bulk?check=true", .body = lines});
}

Results read_results(Client& client, std::string_view batch, const ResultsQuery& query) {
  const auto body = client.call({.target = fmt::format("{}/results?after={}&wait={}ms&output={}", batch_path(batch),
                                                       query.after, query.wait / 1ms, query.with_contents)});
  Results results;
  std::size_t next_output = 0;
  std::string_view rest = body;
  while (const auto frame = take_frame(rest)) {
    if (frame->kind == "batch") {
      results.batch = parse_batch(frame->bytes);
      return results;
    }
    if (frame->kind == "record") {
      results.records.push_back(parse_record(frame->bytes));
      next_output = 0;
    }
    if (results.records.empty()) continue;
    auto& record = results.records.back();
    if (frame->kind == "output") record.outputs.at(next_output++).content.bytes = frame->bytes;
    for (const auto log : both_logs) {
      if (frame->kind == log_name(log)) record.log(log).bytes = frame->bytes;
    }
  }
  throw Error(Code::internal, "the supervisor's results end without the batch");
}

}  // namespace cordon::client
