#include "runner/protocol/json.hpp"

#include <algorithm>
#include <array>

#include <boost/json/serializer.hpp>
#include <boost/json/stream_parser.hpp>

#include "base/text.hpp"
#include "runner/protocol/api_limits.hpp"

namespace cordon {

json::value parse_json(std::string_view text, json::storage_ptr storage) {
  std::array<unsigned char, 2048> scratch;
  json::parse_options options;
  options.max_depth = max_json_depth;
  json::stream_parser parser({}, options, scratch.data(), scratch.size());
  parser.reset(std::move(storage));
  boost::system::error_code failure;
  const auto consumed = parser.write(text.data(), text.size(), failure);
  if (!failure) parser.finish(failure);
  if (!failure) return parser.release();

  if (!is_utf8(text)) throw Error(Code::invalid, "the JSON is not valid UTF-8");
  if (failure == json::error::too_deep) {
    throw error(Code::invalid, "the JSON is nested more than {} levels deep", max_json_depth);
  }
  const auto before = text.substr(0, consumed);
  const auto line = std::ranges::count(before, '\n') + 1;
  throw error(Code::invalid, "malformed JSON at {}column {}: {}", line > 1 ? fmt::format("line {}, ", line) : "",
              consumed - before.rfind('\n'), failure.message());
}

json::value parse_request(std::string_view text, json::storage_ptr storage) {
  std::size_t values = 0;
  bool in_string = false;
  for (std::size_t i = 0; text.size() > max_json_values && i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (!in_string && std::string_view(",[{").contains(text[i])) ++values;
    if (text[i] == '\\') ++i;
  }
  if (values > max_json_values) throw error(Code::too_large, "the JSON has more than {} values", max_json_values);
  return parse_json(text, std::move(storage));
}

void append_json_string(std::string& out, std::string_view text) {
  json::serializer serializer;
  serializer.reset(json::string_view(text));
  std::array<char, 512> buffer;
  while (!serializer.done()) out += serializer.read(buffer.data(), buffer.size());
}

json::object to_problem(const Error& failure) {
  const auto& kind = info(failure.code);
  json::object problem{{"status", kind.http_status}, {"code", kind.name}, {"detail", printable(failure.what())}};
  if (is_temporary(failure.code)) {
    problem["retry_after_ms"] = failure.retry_after.count();
    problem["waitable"] = failure.waitable;
  }
  if (!failure.advice.empty()) problem["advice"] = printable(failure.advice);
  if (failure.line != 0) problem["line"] = failure.line;
  return problem;
}

Error from_problem(const json::value& problem) {
  const auto& fields = problem.as_object();
  Error failure(parse_code(fields.at("code").as_string()).value_or(Code::internal),
                std::string(fields.at("detail").as_string()));
  if (const auto* advice = fields.if_contains("advice")) failure.advice = advice->as_string();
  if (const auto* delay = fields.if_contains("retry_after_ms")) {
    failure.retry_after = std::chrono::milliseconds(delay->as_int64());
  }
  if (const auto* waitable = fields.if_contains("waitable")) failure.waitable = waitable->as_bool();
  if (const auto* line = fields.if_contains("line")) failure.line = line->to_number<std::size_t>();
  return failure;
}

}  // namespace cordon
