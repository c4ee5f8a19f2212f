#include "plugins/private_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/text.hpp"
#include "plugins/layout.hpp"
#include "plugins/snapshot.hpp"

namespace cordon::plugins {
namespace {

namespace fs = std::filesystem;

// The paths in the plugin's folder that a manifest gives to its jobs.
std::vector<std::string> named_files(const Manifest& manifest) {
  std::vector<std::string> names;
  if (!manifest.library.empty()) names.push_back(manifest.library);
  if (!manifest.command.empty() && !manifest.command.front().starts_with('/'))
    names.push_back(manifest.command.front());
  const auto prefix = std::string(plugin_job_path) + '/';
  for (const auto* words : {&manifest.command, &manifest.environment}) {
    for (const auto& word : *words) {
      for (auto at = word.find(prefix); at != std::string::npos; at = word.find(prefix, at + 1)) {
        const auto start = at + prefix.size();
        names.push_back(word.substr(start));
        // In a script or a search path, more follows the name.
        names.push_back(word.substr(start, word.find_first_of(" \t\n:;,|&<>)'\"", start) - start));
      }
    }
  }
  return names;
}

}  // namespace

bool is_private(mode_t mode) {
  const mode_t needed = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;
  return (mode & needed) != needed;
}

bool leads_to_private(const fs::path& folder, const fs::path& name) {
  const auto top = fs::canonical(folder);
  auto path = top;
  for (const auto& part : name) {
    std::error_code missing;
    path = fs::canonical(path / part, missing);
    if (missing) return false;
    // A link may lead deep into the folder. Of a path outside it, only the end counts.
    for (auto above = path; above != top; above = above.parent_path()) {
      struct stat status{};
      if (::stat(above.c_str(), &status) == 0 && is_private(status.st_mode)) return true;
      if (!above.string().starts_with((top / "").string())) break;
    }
  }
  return false;
}

std::vector<std::string> review_private_files(const fs::path& folder, const Manifest& manifest) {
  std::vector<std::string> hidden;
  bool any_public = false;
  for (const auto& [name, status] : list_tree(folder, PrivateFiles::leave_out)) {
    if (is_private(status.st_mode)) hidden.push_back(name);
    any_public = any_public || (S_ISREG(status.st_mode) && !is_private(status.st_mode));
  }
  if (hidden.empty()) return {};
  for (const auto& name : named_files(manifest)) {
    if (!leads_to_private(folder, name)) continue;
    throw error(Code::invalid,
                "the manifest names {}, but jobs get only what every user may read; run chmod -R o+rX on "
                "the files and folders that jobs need",
                quoted(name));
  }
  // That is how a folder looks which was made or copied under umask 077.
  if (!any_public && hidden.size() > 1) {
    throw Error(Code::invalid,
                "jobs get only what every user may read, which is none of its files; run chmod -R o+rX on "
                "the manifest and on what jobs need");
  }
  constexpr std::size_t most_shown = 10;
  std::string list;
  for (std::size_t i = 0; i < std::min(hidden.size(), most_shown); ++i) list += (i > 0 ? ", " : "") + quoted(hidden[i]);
  if (hidden.size() > most_shown) list += fmt::format(" and {} more", hidden.size() - most_shown);
  return {fmt::format("jobs do not get {}, which not every user may read; run chmod -R o+rX on what they need", list)};
}

}  // namespace cordon::plugins
