#include "runner/protocol/answers.hpp"

#include "base/text.hpp"

namespace cordon {

JsonObject json_form(const Error& failure) {
  const auto& kind = info(failure.code);
  JsonObject problem{{"status", kind.http_status}, {"code", kind.name}, {"detail", printable(failure.what())}};
  if (is_temporary(failure.code)) {
    problem.add({{"retry_after_ms", failure.retry_after.count()}, {"waitable", failure.waitable}});
  }
  if (!failure.advice.empty()) problem.add({{"advice", printable(failure.advice)}});
  if (failure.line != 0) problem.add({{"line", failure.line}});
  return problem;
}

Error parse_problem(const json::value& problem) {
  const auto& fields = problem.as_object();
  Error failure(parse_code(text_of(fields, "code")).value_or(Code::internal), std::string(text_of(fields, "detail")));
  failure.advice = text_of(fields, "advice");
  if (const auto* delay = fields.if_contains("retry_after_ms")) failure.retry_after = 1ms * delay->as_int64();
  if (const auto* waitable = fields.if_contains("waitable")) failure.waitable = waitable->as_bool();
  if (const auto* line = fields.if_contains("line")) failure.line = line->to_number<std::size_t>();
  return failure;
}

JsonObject json_form(const Counts& counts) {
  JsonObject object;
  for (const State state : all_states) object.add({{name(state), counts[state]}});
  return object;
}

Counts parse_counts(const json::object& fields) {
  Counts counts;
  for (const State state : all_states) counts[state] = fields.at(name(state)).as_int64();
  return counts;
}

JsonObject json_form(Acted acted) { return {{"matched", acted.matched}, {"changed", acted.changed}}; }
Acted parse_acted(const json::object& fields) {
  return {fields.at("matched").as_int64(), fields.at("changed").as_int64()};
}

JsonObject json_form(Admitted job) { return {{"id", job.id}, {"status", name(job.status)}}; }
JsonObject json_form(const BulkAdmitted& admitted) { return {{"jobs", admitted.jobs}, {"refused", admitted.refused}}; }

BulkAdmitted parse_bulk_admitted(const json::value& answer) {
  BulkAdmitted admitted;
  for (const auto& job : answer.at("jobs").as_array()) {
    admitted.jobs.push_back({JobId(job.at("id").as_int64()), parse_admission(job.at("status").as_string())});
  }
  if (const auto& refused = answer.at("refused"); !refused.is_null()) admitted.refused = parse_problem(refused);
  return admitted;
}

}  // namespace cordon
