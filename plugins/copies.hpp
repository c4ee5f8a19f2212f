// Finds the installed plugins and copies them. The main process does this, since it can read an operator's folders.
#pragma once

#include <string>
#include <vector>

#include "plugins/snapshot.hpp"

namespace cordon::plugins {

struct Copy {
  // These are printable.
  std::string name;
  std::string folder;
  // The copy's name. Empty if there is a problem.
  std::string id;
  std::string problem;
  std::vector<std::string> warnings;
};

struct Copies {
  // The copy of the library host and the Python helper. Empty if there is none.
  std::string runtime_id;
  std::vector<Copy> plugins;
  std::vector<std::string> warnings;
};

// The plugins shipped below `prefix`, then those of each folder; a later one replaces an earlier one of its name. A
// folder that does not exist is empty.
Copies copy_plugins(const std::vector<std::string>& plugin_dirs, const std::filesystem::path& prefix,
                    const CopyFolders& folders);

// A printable message, which names the file if the failure has one.
std::string describe(const std::exception& failure);

}  // namespace cordon::plugins
