#include "runner/protocol/plugin_json.hpp"

#include <optional>
#include <string>
#include <vector>

namespace cordon {
namespace {

using plugins::ParamType;

json::array text_array(const std::vector<std::string>& words) {
  json::array array;
  for (const auto& word : words) array.emplace_back(word);
  return array;
}

template <class T>
void add_range(json::object& object, const plugins::Range<T>& range, const std::string& suffix = "") {
  if (range.min) object["min" + suffix] = *range.min;
  if (range.max) object["max" + suffix] = *range.max;
}

json::object parameter_json(const plugins::Parameter& parameter) {
  json::object object{{"name", parameter.name},
                      {"type", name(parameter.type)},
                      {"description", parameter.description},
                      {"required", !parameter.default_value},
                      {"default", nullptr}};
  const bool is_text = parameter.type == ParamType::string || parameter.type == ParamType::choice;
  if (const auto& value = parameter.default_value)
    object["default"] = is_text ? json::value(*value) : parse_json(*value);
  add_range(object, parameter.whole, parameter.type == ParamType::string ? "_length" : "");
  add_range(object, parameter.real);
  if (parameter.matcher) object["pattern"] = parameter.pattern;
  if (parameter.type == ParamType::choice) object["values"] = text_array(parameter.choices);
  return object;
}

void add_manifest(json::object& object, const plugins::Manifest& manifest) {
  object["description"] = manifest.description;
  object["kind"] = manifest.library.empty() ? "command" : "library";
  object["resident"] = manifest.resident.has_value();
  if (manifest.resident) {
    object["max_jobs"] = manifest.resident->max_jobs;
    object["idle_timeout"] = to_string(manifest.resident->idle_timeout);
  }
  object["seccomp"] = manifest.strict ? "strict" : "default";
  object["allow_syscalls"] = text_array(manifest.allow_syscalls);
  auto& params = object["params"].emplace_array();
  for (const auto& parameter : manifest.parameters) params.push_back(parameter_json(parameter));
  auto& limits = object["limits"].emplace_object();
  for (const auto& option : limit_options()) {
    if (const auto value = manifest.limits[option.limit]; value != 0) limits[option.name] = option.show(value);
  }
  object["inputs"] = manifest.takes_inputs;
  object["outputs"] = text_array(manifest.outputs);
  object["mounts"] = text_array(manifest.mounts);
}

}  // namespace

// The command and the environment are left out: every tenant reads this, and they may hold the operator's secrets.
json::object plugin_json(std::string_view name, const plugins::Entry& entry) {
  if (!entry.plugin) {
    return {{"name", name},
            {"state", "broken"},
            {"problem", entry.problem},
            {"version", nullptr},
            {"folder", entry.folder}};
  }
  const auto missing = plugins::missing_programs(entry.plugin->manifest());
  json::object object{{"name", name},           {"state", missing.empty() ? "ready" : "incomplete"},
                      {"problem", nullptr},     {"version", entry.plugin->version()},
                      {"folder", entry.folder}, {"missing_programs", text_array(missing)}};
  if (!missing.empty()) object["problem"] = fmt::format("needs {}, which is not installed", missing.front());
  add_manifest(object, entry.plugin->manifest());
  return object;
}

json::object plugins_json(const plugins::Registry& registry) {
  json::array list;
  for (const auto& [name, entry] : registry.entries) list.push_back(plugin_json(name, entry));
  return {{"plugins", std::move(list)}};
}

}  // namespace cordon
