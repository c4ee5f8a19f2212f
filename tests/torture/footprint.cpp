#include "tests/torture/footprint.hpp"

#include <algorithm>
#include <ctime>
#include <fstream>
#include <sstream>

#include "base/text.hpp"
#include "store/state_folder.hpp"

namespace cordon::test {
namespace {

namespace fs = std::filesystem;

// Empty if the process has gone.
std::string text_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

std::int64_t figure_after(const std::string& text, std::string_view label) {
  const auto at = text.find(label);
  return at == std::string::npos ? 0 : std::stoll(text.substr(at + label.size()));
}

std::int64_t entries_below(const fs::path& folder, fs::file_type type) {
  std::int64_t count = 0;
  std::error_code gone;
  for (fs::recursive_directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
    count += entry->symlink_status(gone).type() == type ? 1 : 0;
  }
  return count;
}

void add_process(Footprint& sum, const fs::path& process) {
  const auto status = text_of(process / "status");
  ++sum["processes"];
  sum["zombies"] += status.contains("State:\tZ") ? 1 : 0;
  sum["memory KiB"] += figure_after(status, "RssAnon:");
  sum["descriptors"] += entries_below(process / "fd", fs::file_type::symlink);
  std::error_code gone;
  for (const auto& thread : fs::directory_iterator(process / "task", gone)) {
    sum["mounts"] += std::ranges::count(text_of(thread.path() / "mountinfo"), '\n');
    std::istringstream children(text_of(thread.path() / "children"));
    for (std::string child; children >> child;) add_process(sum, "/proc/" + child);
  }
}

void add_cgroups(Footprint& sum, const store::StatePaths& paths) {
  std::istringstream tops(read_file(paths.sandbox() / "cgroups"));
  for (std::string top; std::getline(tops, top);) {
    sum["cgroups"] += entries_below(top, fs::file_type::directory);
    sum["dying cgroups"] += figure_after(text_of(top + "/cgroup.stat"), "nr_dying_descendants");
  }
  // cgroup v1 counts dying groups only with the live ones, and for the whole machine.
  const auto controllers = read_file("/proc/cgroups");
  for (const auto line : split(controllers, '\n')) {
    if (line.starts_with("memory\t")) sum["machine's cgroups"] = parse_integer(split(line, '\t').at(2));
  }
}

}  // namespace

Footprint footprint_of(Service& service) {
  const store::StatePaths paths{service.state_dir()};
  Footprint sum;
  add_process(sum, fmt::format("/proc/{}", service.cordond().pid()));
  add_cgroups(sum, paths);
  sum["WAL KiB"] = static_cast<std::int64_t>(fs::file_size(paths.database().string() + "-wal") / 1024);
  for (const auto& folder : {paths.spool(), paths.staging(), paths.sandbox()}) {
    sum["files"] += entries_below(folder, fs::file_type::regular);
  }
  return sum;
}

Duration cpu_time_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (const int failure = ::clock_getcpuclockid(process, &clock)) throw_errno("clock_getcpuclockid", failure);
  checked(::clock_gettime(clock, &used), "clock_gettime");
  return 1s * used.tv_sec + 1us * (used.tv_nsec / 1000);
}

}  // namespace cordon::test
