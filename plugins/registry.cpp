#include "plugins/registry.hpp"

#include <utility>

#include "base/text.hpp"
#include "plugins/layout.hpp"
#include "plugins/private_files.hpp"

namespace cordon::plugins {
namespace {

namespace fs = std::filesystem;

std::string describe(const std::exception& failure) {
  const auto* file = dynamic_cast<const fs::filesystem_error*>(&failure);
  if (file == nullptr || file->path1().empty()) return printable(failure.what());
  return fmt::format("{}: {}", quoted(file->path1().string()), file->code().message());
}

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

}  // namespace

const Entry& Registry::entry(std::string_view name) const {
  if (const auto found = entries.find(name); found != entries.end()) return found->second;
  std::vector<std::string_view> names;
  names.reserve(entries.size());
  for (const auto& each : entries) names.emplace_back(each.first);
  throw error(Code::not_found, "no plugin is named {}{}", quoted(name), did_you_mean(name, names));
}

std::shared_ptr<const Plugin> Registry::find(std::string_view name) const {
  try {
    const auto& found = entry(name);
    if (!found.plugin) throw error(Code::invalid, "plugin {} is broken: {}", quoted(name), found.problem);
    return found.plugin;
  } catch (Error& failure) {
    // It is the job that is wrong, not the address that it was sent to.
    failure.code = Code::invalid;
    throw;
  }
}

Launch Registry::learn_additions(const ParamValues& environment) const {
  Launch launch;
  if (runtime) launch.mounts.push_back({runtime->path, std::string(runtime_job_path)});
  const auto parameters = environment.find("CORDON_PARAMS");
  if (environment.contains("CORDON_RESIDENT") && parameters != environment.end()) {
    launch.resident = ResidentSettings{.max_jobs = 1};
    launch.parameters = parameters->second;
  }
  return launch;
}

Loader::Loader(const fs::path& private_dir, fs::path prefix)
    : snapshots_(fs::absolute(private_dir)), prefix_(std::move(prefix)) {}

Entry Loader::load_one(const fs::path& folder, const std::shared_ptr<const Snapshot>& runtime) {
  Entry entry{.folder = printable(folder.string())};
  const auto name = folder.filename().string();
  std::shared_ptr<const Snapshot> files;
  try {
    check_plugin_name(name);
    if (!runtime) throw Error(Code::internal, "the library host and the Python helper are not available; see the log");
    if (!fs::exists(folder / manifest_name)) throw error(Code::invalid, "it has no {}", manifest_name);
    files = snapshots_.take(folder, PrivateFiles::leave_out);
    // The copy lacks the private files, so only the original can tell that the manifest names one.
    const auto original = read_manifest(folder, folder);
    try {
      entry.warnings = review_private_files(folder, original);
    } catch (const Error& failure) {
      throw failure.within(entry.folder);
    }
    // The manifest is read from the copy, so that it and the files are of one moment.
    entry.plugin =
        std::make_shared<const Plugin>(name, entry.folder, read_manifest(files->path, folder), files, runtime);
  } catch (const std::exception& failure) {
    entry.problem = files ? describe(failure) : fmt::format("{}: {}", entry.folder, describe(failure));
  }
  return entry;
}

std::shared_ptr<const Registry> Loader::load(const std::vector<std::string>& plugin_dirs) {
  auto registry = std::make_shared<Registry>();
  try {
    registry->runtime = snapshots_.take(prefix_ / runtime_dir, PrivateFiles::copy);
  } catch (const std::exception& failure) {
    registry->warnings.push_back(
        fmt::format("no plugin can run: copying {}: {}", quoted((prefix_ / runtime_dir).string()), describe(failure)));
  }
  std::vector<fs::path> parents{prefix_ / shipped_dir};
  parents.insert(parents.end(), plugin_dirs.begin(), plugin_dirs.end());
  std::map<std::string, fs::path> folders;
  for (const auto& parent : parents) {
    try {
      find_plugins(parent, folders);
    } catch (const fs::filesystem_error& failure) {
      registry->warnings.push_back("cannot list the plugins in " + describe(failure));
    }
  }
  for (const auto& [name, folder] : folders) {
    const auto& entry = registry->entries[name] = load_one(folder, registry->runtime);
    for (const auto& each : entry.warnings)
      registry->warnings.push_back(fmt::format("plugin {}: {}", quoted(name), each));
    if (!entry.plugin)
      registry->warnings.push_back(fmt::format("plugin {} is disabled: {}", quoted(name), entry.problem));
  }
  sweep();
  return registry;
}

}  // namespace cordon::plugins
