// A plugin's private files: those that not every user may read, such as a key. Jobs never get them.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "plugins/manifest.hpp"

namespace cordon::plugins {

// Whether a file or folder with this st_mode is private.
bool is_private(mode_t mode);

// Whether the name, with its links followed, leads to a private file or into a private folder. The mode of the plugin's
// own folder does not count.
bool leads_to_private(const std::filesystem::path& folder, const std::filesystem::path& name);

// Returns a printable warning if the folder holds private files. Throws Code::invalid if the plugin cannot work without
// them: the manifest names one, or there is nothing else.
std::vector<std::string> review_private_files(const std::filesystem::path& folder, const Manifest& manifest);

}  // namespace cordon::plugins
