#include "plugins/copies.hpp"

#include <map>

#include "base/text.hpp"
#include "plugins/layout.hpp"
#include "plugins/private_files.hpp"

namespace cordon::plugins {
namespace {

namespace fs = std::filesystem;

// Adds the plugins' folders by name. Hidden folders are for building a new version, and loose files are no plugins.
void find_plugins(const fs::path& parent, std::map<std::string, fs::path>& folders) {
  if (!fs::exists(parent)) return;
  for (const auto& entry : fs::directory_iterator(parent)) {
    const auto name = entry.path().filename().string();
    std::error_code unreadable;
    if (name.starts_with('.') || name == "lost+found" || entry.is_regular_file(unreadable)) continue;
    folders.insert_or_assign(printable(name), entry.path());
  }
}

Copy copy_plugin(const std::string& name, const fs::path& folder, const CopyFolders& folders) {
  Copy copy{name, printable(folder.string())};
  // A fault in the manifest names its own file.
  bool names_file = false;
  try {
    check_plugin_name(folder.filename().string());
    if (!fs::exists(folder / manifest_name)) throw error(Code::invalid, "it has no {}", manifest_name);
    auto id = take_snapshot(folder, PrivateFiles::leave_out, folders);
    // The copy lacks the private files, so only the original can tell that the manifest names one.
    names_file = true;
    const auto original = read_manifest(folder, folder);
    names_file = false;
    copy.warnings = review_private_files(folder, original);
    copy.id = std::move(id);
  } catch (const std::exception& failure) {
    copy.problem = names_file ? describe(failure) : fmt::format("{}: {}", copy.folder, describe(failure));
  }
  return copy;
}

}  // namespace

std::string describe(const std::exception& failure) {
  const auto* file = dynamic_cast<const fs::filesystem_error*>(&failure);
  if (file == nullptr || file->path1().empty()) return printable(failure.what());
  return fmt::format("{}: {}", quoted(file->path1().string()), file->code().message());
}

Copies copy_plugins(const std::vector<std::string>& plugin_dirs, const fs::path& prefix, const CopyFolders& folders) {
  // Copies from an earlier boot go first, so that on a full disk the new copies have their room.
  delete_copies(folders.copies, is_of_earlier_boot);
  Copies copies;
  try {
    copies.runtime_id = take_snapshot(prefix / runtime_dir, PrivateFiles::copy, folders);
  } catch (const std::exception& failure) {
    copies.warnings.push_back(
        fmt::format("no plugin can run: copying {}: {}", quoted((prefix / runtime_dir).string()), describe(failure)));
  }
  std::vector<fs::path> parents{prefix / shipped_dir};
  parents.insert(parents.end(), plugin_dirs.begin(), plugin_dirs.end());
  std::map<std::string, fs::path> found;
  for (const auto& parent : parents) {
    try {
      find_plugins(parent, found);
    } catch (const fs::filesystem_error& failure) {
      copies.warnings.push_back("cannot list the plugins in " + describe(failure));
    }
  }
  for (const auto& [name, folder] : found) copies.plugins.push_back(copy_plugin(name, folder, folders));
  return copies;
}

}  // namespace cordon::plugins
