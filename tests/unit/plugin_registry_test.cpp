#include <sys/stat.h>

#include "plugins/layout.hpp"
#include "plugins/registry.hpp"
#include "runner/protocol/plugin_json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/temp_dir.hpp"

namespace cordon::test {
namespace {

plugins::Copies copy_into(const TempDir& root, const Args& plugin_dirs, const std::filesystem::path& prefix) {
  std::filesystem::create_directory(root / "copies");
  return plugins::copy_plugins(plugin_dirs, prefix, {root / "draft", root / "copies", [](const auto&) {}});
}

struct Installation {
  Installation() {
    root.write(fmt::format("prefix/{}/helper", plugins::runtime_dir), "");
    install("echo", "command = ['echo']");
  }

  void install(std::string_view name, std::string_view manifest) const {
    root.write(fmt::format("plugins/{}/plugin.toml", name), manifest);
  }
  std::shared_ptr<const plugins::Registry> load(std::string_view folder = "plugins") {
    return loader.load(copy_into(root, {root / folder}, root / "prefix"));
  }
  [[nodiscard]] auto copies() const {
    return std::distance(std::filesystem::directory_iterator(root / "copies"), std::filesystem::directory_iterator());
  }

  TempDir root;
  plugins::Loader loader{root / "copies"};
};

std::filesystem::path files_of(const plugins::Plugin& plugin) { return plugin.launch({}).mounts.at(0).host_path; }

}  // namespace

TEST_CASE_METHOD(Installation, "a broken plugin disables only itself", "[plugins]") {
  install("typo", "command = ['true']\nresidnet = true");
  install("bad name", "command = ['true']");
  install("pipe", "command = ['true']");
  REQUIRE(mkfifo((root / "plugins/pipe/fifo").c_str(), 0644) == 0);
  root.write("plugins/empty/notes", "");
  root.write("plugins/README", "");
  install(".hidden", "");
  std::filesystem::create_symlink("nowhere", root / "plugins/dangling");

  const auto registry = load();
  CHECK(registry->find("echo")->name == "echo");
  CHECK_THROWS_WITH(registry->find("typo"), has((root / "plugins/typo/plugin.toml:2: residnet").string()));
  CHECK_THROWS_WITH(registry->find("bad name"), has("cannot name a plugin"));
  CHECK_THROWS_WITH(registry->find("pipe"), has(R"("fifo" is not a file)"));
  CHECK_THROWS_WITH(registry->find("empty"), has("it has no plugin.toml"));
  CHECK_THROWS_WITH(registry->find("ecoh"), R"(no plugin is named "ecoh"; did you mean "echo"?)");
  CHECK(registry->entries.size() == 6);
  CHECK(registry->warnings.size() == 5);
}

TEST_CASE_METHOD(Installation, "an operator's plugin replaces a shipped one, and a missing folder is empty",
                 "[plugins]") {
  root.write(fmt::format("prefix/{}/echo/plugin.toml", plugins::shipped_dir), "command = ['shipped']");
  CHECK(load()->find("echo")->launch({}).command == Args{"echo"});
  const auto registry = load("absent");
  CHECK(registry->find("echo")->launch({}).command == Args{"shipped"});
  CHECK(registry->warnings.empty());
}

TEST_CASE_METHOD(Installation, "a held version keeps its files, which go when it is let go", "[plugins]") {
  root.write("plugins/echo/data", "one");
  auto first = load()->find("echo");
  root.write("plugins/echo/data", "two");
  const auto second = load()->find("echo");
  CHECK(first->version() != second->version());
  CHECK(read_file(files_of(*first) / "data") == "one");
  CHECK(read_file(files_of(*second) / "data") == "two");

  CHECK(copies() == 3);
  first.reset();
  loader.sweep();
  CHECK(copies() == 2);
}

TEST_CASE_METHOD(Installation, "a version depends on contents alone", "[plugins]") {
  install("twin", "command = ['echo']");
  root.write("plugins/twin/.git/HEAD", "");
  const auto registry = load();
  CHECK(registry->find("twin")->version() == registry->find("echo")->version());
  CHECK(registry->find("twin")->identity() != registry->find("echo")->identity());
}

TEST_CASE_METHOD(Installation, "an unchanged plugin is not copied again, even after a restart", "[plugins]") {
  const auto before = load()->find("echo");
  write_file(files_of(*before) / "mark", "");
  CHECK(load()->find("echo")->identity() == before->identity());
  loader = plugins::Loader(root / "copies");
  const auto after = load()->find("echo");
  CHECK(after->version() == before->version());
  CHECK(exists(files_of(*after) / "mark"));
}

TEST_CASE_METHOD(Installation, "a copy is readable by any job, and holds no set-id bit or link's target", "[plugins]") {
  root.write("plugins/echo/folder/data", "", 0444);
  std::filesystem::permissions(root.write("plugins/echo/tool", ""), static_cast<std::filesystem::perms>(04705));
  std::filesystem::create_symlink("/etc/shadow", root / "plugins/echo/link");
  const auto old_mask = umask(077);
  const auto plugin = load()->find("echo");
  umask(old_mask);

  const auto mode = [&](const char* name) { return static_cast<int>(status(files_of(*plugin) / name).permissions()); };
  CHECK(mode(".") == 0755);
  CHECK(mode("folder") == 0755);
  CHECK(mode("folder/data") == 0644);
  CHECK(mode("tool") == 0755);
  CHECK(is_symlink(files_of(*plugin) / "link"));
}

TEST_CASE_METHOD(Installation, "a library that is not resident serves one job over the protocol", "[plugins]") {
  install("lib", "library = 'x.so'");
  root.write("plugins/lib/x.so", "");
  const auto registry = load();
  const auto launch = registry->find("lib")->launch({});
  CHECK(launch.command == Args{"/cordon/cordon-plugin-host", "/plugin/x.so"});
  CHECK(launch.resident->max_jobs == 1);
  CHECK(launch.environment == Args{"CORDON_RESIDENT=1"});
  CHECK_FALSE(registry->find("echo")->launch({}).resident);
}

TEST_CASE_METHOD(Installation, "a plugin's JSON describes its parameters and hides its command", "[plugins]") {
  install("scale", R"(command = ['no-such-program', 'secret']
env = {TOKEN = 'secret'}
params.width = {type = 'int', default = 256, min = 1}
limits.timeout = 20
)");
  const auto plugin = parse_json(plugin_json("scale", load()->entry("scale")).text).as_object();
  CHECK(plugin.at("state") == "incomplete");
  CHECK(plugin.at("missing_programs") == json::array{"no-such-program"});
  CHECK(plugin.at("limits") == parse_json(R"({"timeout": "20s"})"));
  CHECK(plugin.at("params") == parse_json(R"([{"name": "width", "type": "int", "description": "", "required": false,
                                               "default": 256, "min": 1}])"));
  CHECK_THAT(json::serialize(plugin), !has("secret"));
}

TEST_CASE("every shipped plugin loads", "[plugins]") {
  const TempDir root;
  const auto registry =
      plugins::Loader(root / "copies").load(copy_into(root, {}, program("cordond").parent_path().parent_path()));
  CHECK(registry->warnings == Args{});
  for (const auto* name : {"html-text", "pdf-text", "sha256", "thumbnail"}) CHECK_NOTHROW(registry->find(name));
}

}  // namespace cordon::test
