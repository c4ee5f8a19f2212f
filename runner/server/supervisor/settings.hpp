#pragma once

#include <memory>

#include "plugins/registry.hpp"
#include "runner/server/config/config.hpp"

namespace cordon {

// What a reload replaces, whole. It never changes once made, so any thread may hold it.
struct Settings {
  Config config;
  std::shared_ptr<const plugins::Registry> plugins;
};

using SharedSettings = std::shared_ptr<const Settings>;

}  // namespace cordon
