// A plugin's typed parameters, and the checks that a tenant's values must pass.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/toml_reader.hpp"

namespace re2 {
class RE2;
}

namespace cordon::plugins {

// Parameters as submitted: numbers and booleans are their text.
using ParamValues = std::map<std::string, std::string, std::less<>>;

enum class ParamType : std::uint8_t { integer, decimal, boolean, string, choice };
// The type's name in a manifest.
std::string_view name(ParamType type);

template <class T>
struct Range {
  std::optional<T> min;
  std::optional<T> max;
};

struct Parameter {
  std::string name;
  std::string description;
  ParamType type = ParamType::string;
  // The default, in normal form. Without one, the parameter is required.
  std::optional<std::string> default_value;
  // The bounds of an int's value, or of a string's length in characters.
  Range<std::int64_t> whole;
  Range<double> real;
  std::vector<std::string> choices;
  std::string pattern;
  // RE2 matches in linear time and bounded memory, whatever the value.
  std::shared_ptr<const re2::RE2> matcher;

  // The value in normal form, which for a number or a bool is also JSON. Throws Code::invalid.
  [[nodiscard]] std::string check(std::string_view value) const;
};

// Letters, digits and underscores, not starting with a digit.
bool is_identifier(std::string_view text);

// Reads [params].
std::vector<Parameter> read_parameters(const TomlTable& params);

// One checked value for each parameter, in their order, with the defaults filled in.
std::vector<std::string> resolve(const std::vector<Parameter>& parameters, const ParamValues& given);

// Resolved values as a JSON object, on one line.
std::string values_as_json(const std::vector<Parameter>& parameters, const std::vector<std::string>& values);

}  // namespace cordon::plugins
