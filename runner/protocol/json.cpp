#include "runner/protocol/json.hpp"

#include <algorithm>
#include <array>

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

std::string_view text_of(const json::object& object, std::string_view field) {
  const auto* value = object.if_contains(field);
  return value != nullptr && value->is_string() ? std::string_view(value->get_string()) : std::string_view();
}

}  // namespace cordon
