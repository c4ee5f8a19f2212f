// The layers of the sandbox. Some depend on who asks, and the supervisor is another user in another cgroup.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <set>

#include "runner/cli/tools/findings.hpp"
#include "sandbox/host/host.hpp"

namespace cordon::tools {
namespace {

bool depends_on_privilege(std::string_view layer) {
  return layer == "capabilities" || layer == "namespaces" || layer == "cgroups";
}

// systemd can delegate whatever the kernel has.
Finding examine_controllers() {
  std::ifstream list("/sys/fs/cgroup/cgroup.controllers");
  const std::set<std::string> offered{std::istream_iterator<std::string>(list), {}};
  for (const std::string name : {"memory", "pids", "cpu"}) {
    if (offered.contains(name) || std::filesystem::exists("/sys/fs/cgroup/" + name)) continue;
    return {"cgroups", Verdict::fault, fmt::format("the kernel offers no {} controller", name),
            fmt::format("boot with cgroup_enable={} and without cgroup_disable=", name)};
  }
  return {"cgroups", Verdict::ok, "the kernel has the controllers, and systemd delegates them to cordon.service"};
}

Finding judge(const sandbox::Check& check, SupervisorProcess::Status status) {
  const bool personal = depends_on_privilege(check.layer);
  // A running supervisor proves that the layers work, and its UIDs are not free for a trial.
  if (status == SupervisorProcess::Status::up && (personal || check.layer == "UIDs")) {
    return {check.layer, Verdict::ok, "the running service has what it needs"};
  }
  if (check.ok) return {check.layer, Verdict::ok, check.finding};
  if (check.layer == "cgroups" && has_service_unit()) return examine_controllers();
  if (::geteuid() != 0 && (personal || (status == SupervisorProcess::Status::unknown && check.layer == "UIDs"))) {
    return hidden_from_caller(check.layer, "only root can try this");
  }
  return {check.layer, Verdict::fault, check.finding, check.fix};
}

}  // namespace

bool has_service_unit() {
  constexpr std::array folders{"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"};
  const auto exists = [](const std::string& path) { return ::access(path.c_str(), F_OK) == 0; };
  return exists("/run/systemd/system") && std::ranges::any_of(folders, [&](const std::string& folder) {
           return exists(folder + "/systemd/system/cordon.service");
         });
}

void examine_host(const Config& config, SupervisorProcess::Status status, Findings& findings) {
  for (const auto& check : sandbox::check_host(config.sandbox)) findings.push_back(judge(check, status));
}

}  // namespace cordon::tools
