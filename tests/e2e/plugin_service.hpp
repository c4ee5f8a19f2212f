// A supervisor with a folder of plugins that a test fills.
#pragma once

#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

namespace cordon::test {

// A job's record and logs.
struct PluginRun {
  json::object record;
  std::string out;
  std::string err;

  [[nodiscard]] std::string field(std::string_view name) const {
    const auto& value = record.at(name);
    return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
  }
  // "succeeded", or the reason and the message.
  [[nodiscard]] std::string end() const {
    return record.at("reason").is_null() ? field("state") : field("reason") + ": " + field("message");
  }
};

class PluginService {
 public:
  // With one worker, a resident is reused if it can be.
  explicit PluginService(const std::string& config = "", int workers = 1, bool unprivileged = false)
      : service(ServiceOptions{
            .config = fmt::format("kill_grace = '100ms'\nplugin_dirs = ['{}']\n{}", folder.path().string(), config),
            .workers = workers,
            .unprivileged = unprivileged}) {}

  // These take effect at reload().
  void add(const std::string& name, std::string_view manifest) const { folder.write(name + "/plugin.toml", manifest); }
  void add_script(const std::string& name, const std::string& script, const std::string& settings = "") const {
    add(name, "command = ['./run.sh']\n" + settings);
    folder.write(name + "/run.sh", "#!/bin/sh\n" + script, 0755);
  }
  // One of tests/plugins/, with the parameters of the probe.
  void add_library(const std::string& name, std::string_view library, std::string_view settings = "") const {
    add(name, fmt::format("library = 'lib.so'\n{}\n[params]\naction = {{type = 'string', default = 'count'}}\n"
                          "n = {{type = 'int', default = 0}}",
                          settings));
    folder.write(name + "/lib.so", read_file(built(fmt::format("tests/plugins/lib{}.so", library))));
  }

  void reload() {
    const auto marker = fmt::format("reload-{}", ++reloads_);
    add(marker, "command = ['true']");
    service.cordond().signal(SIGHUP);
    eventually("the plugins are loaded", [&] { return service.http("GET", "/v1/plugins/" + marker).status == 200; });
  }

  // `more` holds further fields of the job.
  [[nodiscard]] static std::string job(std::string_view plugin, std::string_view more = "") {
    return fmt::format(R"({{"plugin": "{}"{}{}}})", plugin, more.empty() ? "" : ", ", more);
  }
  [[nodiscard]] static std::string action(std::string_view name, int n = 0) {
    return fmt::format(R"("params": {{"action": "{}", "n": {}}})", name, n);
  }

  std::int64_t submit(std::string_view plugin, std::string_view more = "", const std::string& tenant = "") const {
    return service.submit(job(plugin, more), tenant.empty() ? Args{} : Args{"Cordon-Tenant: " + tenant});
  }
  PluginRun result(std::int64_t id) const {
    return {service.finish(id), service.stdout_of(id), service.http("GET", fmt::format("/v1/jobs/{}/stderr", id)).body};
  }
  PluginRun run(std::string_view plugin, std::string_view more = "", const std::string& tenant = "") const {
    return result(submit(plugin, more, tenant));
  }

  TempDir folder;
  Service service;

 private:
  int reloads_ = 0;
};

}  // namespace cordon::test
