#include "runner/client/batches.hpp"

#include <boost/json/monotonic_resource.hpp>

#include "runner/protocol/frames.hpp"

namespace cordon::client {
namespace {

std::string batch_path(std::string_view name) { return "/v1/batches/" + percent_encode(name); }

BatchState parse_batch(std::string_view text) {
  const auto parsed = parse_json(text);
  const auto& fields = parsed.as_object();
  return {.counts = parse_counts(fields),
          .open = fields.at("open").as_bool(),
          .called_off = fields.at("called_off").as_bool(),
          .stopped = fields.at("stopped").as_bool(),
          .blocked = std::string(text_of(fields, "blocked")),
          .cursor = fields.at("cursor").as_int64()};
}

}  // namespace

BatchState open_batch(Client& client, std::string_view name, const BatchLimits& limits) {
  const auto body = to_json({{"max_running", limits.max_running}, {"max_failures", limits.max_failures}});
  return parse_batch(client.call({.method = "PUT", .target = batch_path(name), .body = body}));
}

BatchState get_batch(Client& client, std::string_view name) {
  return parse_batch(client.call({.target = batch_path(name)}));
}

std::vector<bool> look_up_items(Client& client, std::string_view batch, std::span<const std::string_view> items) {
  const auto body = to_json({{"items", items}});
  const auto answer = client.call_json({.method = "POST", .target = batch_path(batch) + "/lookup", .body = body});
  std::vector<bool> known;
  for (const auto& state : answer.at("states").as_array()) known.push_back(!state.is_null());
  return known;
}

BulkAdmitted submit_lines(Client& client, std::string_view lines, BulkTarget target) {
  std::string path = "/v1/jobs/bulk";
  if (!target.batch.empty()) path += fmt::format("?batch={}&last={}", percent_encode(target.batch), target.last);
  json::monotonic_resource memory;
  return parse_bulk_admitted(
      parse_json(client.call({.method = "POST", .target = path, .body = lines, .interruptible = false}), &memory));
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
