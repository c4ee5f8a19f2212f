#include "base/digest.hpp"
#include "tests/e2e/plugin_service.hpp"

namespace cordon::test {

TEST_CASE("a library computes under the strict profile, and can do little else", "[plugins]") {
  PluginService plugins;
  plugins.add_library("probe", "probe");
  plugins.add_library("wider", "probe", "allow_syscalls = ['mkdir', 'mkdirat']");
  plugins.add_library("eager", "eager");
  plugins.reload();
  const auto act = [&](std::string_view name) { return plugins.run("probe", PluginService::action(name)); };
  CHECK(act("count").out == "1");
  CHECK(act("count").out == "1");
  CHECK(act("thread").out == "threaded");
  CHECK(parse_integer(act("uid").out) > 65535);
  CHECK_THAT(act("mkdir").field("syscall"), has("mkdir"));
  CHECK(act("fork").field("reason") == "blocked_syscall");
  CHECK(plugins.run("wider", PluginService::action("mkdir")).end() == "succeeded");

  const auto constructed = plugins.run("eager");
  CHECK(constructed.field("reason") == "blocked_syscall");
  CHECK(constructed.field("syscall") == "socket");
  CHECK(constructed.out.empty());
}

TEST_CASE("a library that crashes, hangs or cannot be loaded fails its job with the cause", "[plugins]") {
  PluginService plugins;
  const std::vector<std::pair<std::string, std::string>> faults{{"no_abi", "no symbol cordon_plugin_abi"},
                                                                {"no_run", "no symbol cordon_plugin_run"},
                                                                {"wrong_abi", "built for plugin ABI 99"},
                                                                {"no_start", "did not start: no model"}};
  for (const auto& fault : faults) plugins.add_library(fault.first, fault.first);
  plugins.add_library("probe", "probe");
  plugins.reload();
  for (const auto& [name, cause] : faults) CHECK_THAT(plugins.run(name).end(), has("start_failed: ") && has(cause));

  const auto crashed = plugins.run("probe", PluginService::action("crash"));
  CHECK(crashed.field("reason") == "signal");
  CHECK(crashed.record.at("signal") == SIGSEGV);
  CHECK(crashed.err == "last words\n");
  CHECK(plugins.run("probe", PluginService::action("hang") + R"(, "timeout": "100ms")").field("reason") == "timeout");
  const auto thrown = plugins.run("probe", PluginService::action("throw"));
  CHECK(thrown.record.at("exit_code") == 1);
  CHECK(thrown.err == "bad input\n");
}

TEST_CASE("sha256 prints the digest of any stdin", "[plugins]") {
  const Service service;
  CHECK(service.cordon({"run", "--plugin", "sha256"}, {.input = "abc"}).out ==
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\n");
  for (const std::size_t size : {0, 65'536, 65'537, 5'000'000}) {
    const std::string bytes(size, '\xfe');
    CHECK(service.cordon({"run", "--plugin", "sha256"}, {.input = bytes}).out == to_hex(sha256(bytes)) + '\n');
  }
}

TEST_CASE("each job of a sha256 batch gets its own digest", "[plugins]") {
  const Service service;
  std::string jobs;
  std::string digests;
  for (int i = 0; i < 500; ++i) {
    jobs += PluginService::job("sha256", fmt::format(R"("stdin_text": "{}")", i)) + '\n';
    digests += to_hex(sha256(std::to_string(i))) + '\n';
  }
  CHECK(service.cordon({"batch", "--keep-order", "-"}, {.input = jobs}).out == digests);
}

}  // namespace cordon::test
