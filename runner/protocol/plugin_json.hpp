// Plugins as GET /v1/plugins gives them. docs/plugins.md lists the fields.
#pragma once

#include <string_view>

#include "plugins/registry.hpp"
#include "runner/protocol/json.hpp"

namespace cordon {

JsonObject plugin_json(std::string_view name, const plugins::Entry& entry);

// {"plugins": [...]}, by name.
JsonObject plugins_json(const plugins::Registry& registry);

}  // namespace cordon
