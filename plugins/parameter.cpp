#include "plugins/parameter.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>

#include "base/json_writer.hpp"
#include "base/text.hpp"

namespace cordon::plugins {
namespace {

constexpr std::array<std::string_view, 5> type_names{"int", "float", "bool", "string", "enum"};
constexpr std::size_t most_parameters = 64;
constexpr std::int64_t default_max_length = 4096;
// A job's values travel together in one environment variable, and the kernel takes 128 KiB there.
constexpr std::size_t most_value_bytes = 20'000;
// Matching costs at most this many steps for each byte of a value.
constexpr int most_pattern_steps = 5000;

template <class T>
T within(const Range<T>& range, T value, std::string_view unit = "") {
  if (range.min && value < *range.min)
    throw error(Code::invalid, "{}{} is below the minimum, {}", value, unit, *range.min);
  if (range.max && value > *range.max)
    throw error(Code::invalid, "{}{} is above the maximum, {}", value, unit, *range.max);
  return value;
}

// Many JSON encoders write a computed 3 as 3.0, or 1000 as 1e3.
std::int64_t parse_whole_number(std::string_view text) {
  const bool decimal = text.find_first_of(".eE") != std::string_view::npos &&
                       text.find_first_not_of("0123456789.eE+-") == std::string_view::npos;
  const double value = decimal ? parse_decimal(text) : 0;
  const bool whole = decimal && std::abs(value) < 0x1p53 && static_cast<double>(std::llrint(value)) == value;
  return whole ? std::llrint(value) : parse_integer(text);
}

void check_string(const Parameter& parameter, std::string_view value) {
  if (!is_utf8(value) || value.contains('\0')) throw Error(Code::invalid, "it must be UTF-8 text with no NUL");
  const auto starts_character = [](unsigned char byte) { return (byte & 0xc0U) != 0x80; };
  within<std::int64_t>(parameter.whole, std::ranges::count_if(value, starts_character), " characters");
  if (parameter.matcher && !RE2::FullMatch({value.data(), value.size()}, *parameter.matcher)) {
    throw error(Code::invalid, "{} does not match the pattern {}", quoted(value), quoted(parameter.pattern));
  }
}

template <class Words>
std::string quoted_list(const Words& words) {
  return fmt::to_string(fmt::join(words | std::views::transform(quoted), ", "));
}

ParamType read_type(const TomlTable& table) {
  const auto type = table.string("type");
  const auto* found = std::ranges::find(type_names, type.value_or(""));
  if (found == type_names.end()) {
    throw table.error_at("type",
                         fmt::format("{}; it must be one of {}", type ? "unknown type " + quoted(*type) : "missing",
                                     quoted_list(type_names)));
  }
  return static_cast<ParamType>(found - type_names.begin());
}

void allow_keys_of(ParamType type, const TomlTable& table) {
  std::vector<std::string_view> keys{"type", "description", "default"};
  if (type == ParamType::integer || type == ParamType::decimal) keys.insert(keys.end(), {"min", "max"});
  if (type == ParamType::string) keys.insert(keys.end(), {"min_length", "max_length", "pattern"});
  if (type == ParamType::choice) keys.emplace_back("values");
  table.allow_only(keys);
}

template <class T>
Range<T> ordered(Range<T> range, const TomlTable& table, std::string_view min_key) {
  if (range.min && range.max && *range.min > *range.max) {
    throw table.error_at(min_key, fmt::format("{} is above the maximum, {}", *range.min, *range.max));
  }
  return range;
}

std::shared_ptr<const RE2> compile_pattern(const std::string& pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_never_capture(true);
  auto matcher = std::make_shared<const RE2>(pattern, options);
  if (!matcher->ok()) throw error(Code::invalid, "not an RE2 pattern: {}", printable(matcher->error()));
  if (matcher->ProgramSize() > most_pattern_steps) {
    throw Error(Code::invalid, "it is too large to match quickly; use max_length in place of a counted repeat");
  }
  return matcher;
}

void read_string_rules(const TomlTable& table, Parameter& parameter) {
  const auto length = [&](std::string_view key) { return table.integer(key, 0, most_value_bytes); };
  parameter.whole = ordered<std::int64_t>({length("min_length"), length("max_length").value_or(default_max_length)},
                                          table, "min_length");
  if (const auto pattern = table.string("pattern")) {
    parameter.pattern = *pattern;
    parameter.matcher = table.at("pattern", [&] { return compile_pattern(*pattern); });
  }
}

Parameter read_parameter(const std::string& name, const TomlTable& table) {
  Parameter parameter{.name = name, .description = table.string("description").value_or(""), .type = read_type(table)};
  allow_keys_of(parameter.type, table);
  switch (parameter.type) {
    case ParamType::integer:
      parameter.whole = ordered<std::int64_t>({table.integer("min"), table.integer("max")}, table, "min");
      break;
    case ParamType::decimal:
      parameter.real = ordered<double>({table.decimal("min"), table.decimal("max")}, table, "min");
      break;
    case ParamType::string:
      read_string_rules(table, parameter);
      break;
    case ParamType::choice:
      parameter.choices = table.strings("values").value_or(std::vector<std::string>());
      if (parameter.choices.empty()) throw table.error_at("values", R"(an enum needs some, as in values = ["a", "b"])");
      break;
    case ParamType::boolean:
      break;
  }
  if (const auto text = table.as_written("default")) {
    parameter.default_value = table.at("default", [&] { return parameter.check(*text); });
  }
  return parameter;
}

void check_all_known(const std::vector<Parameter>& parameters, const ParamValues& given) {
  for (const auto& entry : given) {
    if (std::ranges::find(parameters, entry.first, &Parameter::name) != parameters.end()) continue;
    std::vector<std::string_view> names;
    names.reserve(parameters.size());
    for (const auto& parameter : parameters) names.emplace_back(parameter.name);
    throw error(Code::invalid, "unknown parameter {}{}", quoted(entry.first),
                names.empty() ? "; it takes none" : did_you_mean(entry.first, names));
  }
}

}  // namespace

std::string_view name(ParamType type) { return type_names.at(std::to_underlying(type)); }

bool is_identifier(std::string_view text) {
  const auto allowed = [](unsigned char each) { return each == '_' || (each < 0x80 && std::isalnum(each) != 0); };
  return !text.empty() && std::ranges::all_of(text, allowed) && std::isdigit(text.front()) == 0;
}

std::string Parameter::check(std::string_view value) const {
  switch (type) {
    case ParamType::integer:
      return std::to_string(within(whole, parse_whole_number(value)));
    case ParamType::decimal:
      // Adding zero drops the sign of -0, which is within a minimum of 0 but reads as an option.
      return fmt::format("{}", within(real, parse_decimal(value)) + 0.0);
    case ParamType::boolean:
      if (value != "true" && value != "false") throw error(Code::invalid, "{} is not true or false", quoted(value));
      break;
    case ParamType::string:
      check_string(*this, value);
      break;
    case ParamType::choice:
      if (std::ranges::find(choices, value) == choices.end()) {
        throw error(Code::invalid, "{} is not one of {}", quoted(value), quoted_list(choices));
      }
      break;
  }
  return std::string(value);
}

std::vector<Parameter> read_parameters(const TomlTable& params) {
  std::vector<Parameter> parameters;
  for (const auto& key : params.keys()) {
    if (!is_identifier(key))
      throw params.error_at(key, R"(a name is letters, digits and "_", and starts with no digit)");
    if (parameters.size() == most_parameters) {
      throw params.error_at(key, fmt::format("a plugin has at most {} parameters", most_parameters));
    }
    parameters.push_back(read_parameter(key, params.table(key)));
  }
  return parameters;
}

std::vector<std::string> resolve(const std::vector<Parameter>& parameters, const ParamValues& given) {
  check_all_known(parameters, given);
  std::size_t total = 0;
  for (const auto& entry : given) total += entry.second.size();
  if (total > most_value_bytes) {
    throw error(Code::invalid, "the parameters take {} bytes; the limit is {}, so send more on stdin", total,
                most_value_bytes);
  }
  std::vector<std::string> values;
  values.reserve(parameters.size());
  for (const auto& parameter : parameters) {
    if (const auto found = given.find(parameter.name); found != given.end()) {
      values.push_back(
          in_context("parameter " + quoted(parameter.name), [&] { return parameter.check(found->second); }));
    } else if (parameter.default_value) {
      values.push_back(*parameter.default_value);
    } else {
      throw error(Code::invalid, "parameter {} is required; add --param {}=VALUE", quoted(parameter.name),
                  parameter.name);
    }
  }
  return values;
}

std::string values_as_json(const std::vector<Parameter>& parameters, const std::vector<std::string>& values) {
  JsonObject object;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto type = parameters[i].type;
    const bool is_text = type == ParamType::string || type == ParamType::choice;
    const auto value = is_text                      ? to_json(values[i])
                       : type == ParamType::decimal ? to_json(parse_decimal(values[i]))
                                                    : values[i];
    object.add({{parameters[i].name, RawJson{value}}});
  }
  return object.text;
}

}  // namespace cordon::plugins
