#include <sys/stat.h>

#include "plugins/plugin.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/temp_dir.hpp"

namespace cordon::test {
namespace {

plugins::Manifest manifest_from(std::string_view text) {
  const TempDir folder;
  folder.write("plugin.toml", text);
  folder.write("run.sh", "", 0755);
  folder.write("notes.txt", "");
  return plugins::read_manifest(folder.path(), "demo");
}

plugins::Launch launch_of(std::string_view manifest_text, const plugins::ParamValues& given) {
  return plugins::prepare_launch(manifest_from(manifest_text), given);
}

// The arguments that `words` become, when the parameter v has these rules and this value.
Args arguments_for(std::string_view words, std::string_view rules, const std::string& value) {
  auto command = launch_of(fmt::format("command = ['echo', {}]\n[params.v]\n{}", words, rules), {{"v", value}}).command;
  command.erase(command.begin());
  return command;
}

std::string checked_param(std::string_view rules, const std::string& value) {
  return arguments_for("'--', '{v}'", rules, value).back();
}

}  // namespace

TEST_CASE("a manifest's every key is read", "[plugins]") {
  const auto manifest = manifest_from(R"(description = "Does it"
command = ["python3", "/plugin/x.py"]
resident = true
max_jobs = 7
idle_timeout = "2s"
seccomp = "strict"
allow_syscalls = ["mkdir"]
requires = ["no-such-program", "/etc/passwd"]
mounts = ["models"]
outputs = ["./out/", "/job/*.png"]
inputs = true
[env]
THREADS = 1
[limits]
timeout = "20s"
memory = 2097152
cpus = 0.5
)");
  CHECK(manifest.description == "Does it");
  CHECK(manifest.resident->max_jobs == 7);
  CHECK(manifest.resident->idle_timeout == 2s);
  CHECK(manifest.strict);
  CHECK(manifest.allow_syscalls == Args{"mkdir"});
  CHECK(manifest.mounts == Args{"models"});
  CHECK(manifest.outputs == Args{"out", "*.png"});
  CHECK(manifest.takes_inputs);
  CHECK(manifest.environment == Args{"THREADS=1"});
  CHECK(manifest.limits.timeout() == 20s);
  CHECK(manifest.limits.memory() == 2_MiB);
  CHECK(manifest.limits.millicores() == 500);
  CHECK(manifest.limits.pids() == 0);
  CHECK(plugins::missing_programs(manifest) == Args{"no-such-program"});
}

TEST_CASE("a library is strict unless it says otherwise, and a command is not", "[plugins]") {
  CHECK(manifest_from("library = 'notes.txt'").strict);
  CHECK_FALSE(manifest_from("library = 'notes.txt'\nseccomp = 'default'").strict);
  CHECK_FALSE(manifest_from("command = ['true']").strict);
}

TEST_CASE("a manifest saved on Windows reads the same", "[plugins]") {
  CHECK(manifest_from("\xef\xbb\xbf"
                      "description = 'caf\xc3\xa9'\r\ncommand = ['true']\r\n")
            .description == "café");
  CHECK_THROWS_WITH(manifest_from("command = ['true']\ndescription = 'caf\xe9'"),
                    has("demo/plugin.toml:2: this is not UTF-8"));
}

TEST_CASE("a broken manifest is reported with file, line and cause", "[plugins]") {
  const std::string head = "command = ['true']\n";
  const std::string param = head + "[params.v]\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "1: command: a plugin has either a command or a library"},
      {head + "library = 'notes.txt'", "2: library: a plugin has either"},
      {head + "description = ", "2: Error while parsing"},
      {head + "[}", "2: Error while parsing"},
      {head + "[größe]", "2: Error while parsing"},
      {head + "mounts = [}", "2: Error while parsing"},
      {head + "residnet = true", R"(2: residnet: unknown key; did you mean "resident"?)"},
      {head + "resident = 'yes'", "2: resident: must be true or false"},
      {head + "max_jobs = 3", "2: max_jobs: applies only with resident = true"},
      {head + "resident = true\nmax_jobs = 0", "3: max_jobs: must be at least 1"},
      {head + "seccomp = 'none'", R"(2: seccomp: "none" is not)"},
      {head + "allow_syscalls = ['mkdri']", "2: allow_syscalls: \"mkdri\" is not a system call"},
      {head + "allow_syscalls = ['mount']", "2: allow_syscalls: the system call mount can never be allowed"},
      {head + "outputs = ['../x']", "2: outputs: the name \"../x\" must be a relative path"},
      {head + "[env]\nCORDON_RESIDENT = 1", "3: env.CORDON_RESIDENT: a name is"},
      {head + "[limits]\nmemory = 'lots'", "3: limits.memory: \"lots\""},
      {head + "[limits]\ntimout = 1", R"(3: limits.timout: unknown key; did you mean "timeout"?)"},
      {"command = 'true'", "1: command: must be a list of strings"},
      {"command = ['sleep', 0.50]", "1: command: must be a list of strings"},
      {"command = []", "1: command: it is empty"},
      {"command = ['./gone.sh']", "1: command: \"gone.sh\" cannot be found"},
      {"command = ['./notes.txt']", "1: command: \"notes.txt\" is not executable"},
      {"library = '../x.so'", "1: library: the name \"../x.so\" must be a relative path"},
      {"library = 'x.so'", "1: library: \"x.so\" cannot be found"},
      {"command = ['echo', '{widht}']\n[params.width]\ntype = 'int'", "1: command: {widht} names no parameter"},
      {"command = ['{v}']\n[params.v]\ntype = 'string'", "1: command: the program's name cannot hold"},
      {"command = ['ls', '--{v}']\n[params.v]\ntype = 'string'", "1: command: \"--{v}\" would let a tenant choose"},
      {"resident = true\ncommand = ['x', '{v}']\n[params.v]\ntype = 'int'", "2: command: a resident starts once"},
      {head + "[params.'a-b']\ntype = 'int'", "2: params.a-b: a name is"},
      {param, "2: params.v.type: missing"},
      {param + "type = 'integer'", "3: params.v.type: unknown type \"integer\""},
      {param + "type = 'int'\npattern = 'x'", "4: params.v.pattern: unknown key"},
      {param + "type = 'int'\nmin = 5\nmax = 4", "4: params.v.min: 5 is above the maximum, 4"},
      {param + "type = 'int'\nmax = 4\ndefault = 5", "5: params.v.default: 5 is above the maximum, 4"},
      {param + "type = 'enum'", "2: params.v.values: an enum needs some"},
      {param + "type = 'string'\npattern = '(a'", "4: params.v.pattern: not an RE2 pattern"},
      {param + "type = 'string'\npattern = '\\pL{100}'", "4: params.v.pattern: it is too large"},
  };
  for (const auto& [text, message] : cases) CHECK_THROWS_WITH(manifest_from(text), has("demo/plugin.toml:" + message));
}

TEST_CASE("a manifest that is no plain file of its folder is refused without being read", "[plugins]") {
  const TempDir folder;
  const auto read = [&] { return plugins::read_manifest(folder.path(), "demo"); };
  SECTION("a link out") {
    std::filesystem::create_symlink("/etc/passwd", folder / "plugin.toml");
    CHECK_THROWS_WITH(read(), has("leads out of the plugin's folder"));
  }
  SECTION("a FIFO") {
    REQUIRE(mkfifo((folder / "plugin.toml").c_str(), 0600) == 0);
    CHECK_THROWS_WITH(read(), has("not a regular file"));
  }
  SECTION("a bottomless one") {
    std::string key = "a";
    for (int i = 0; i < 30'000; ++i) key += ".a";
    folder.write("plugin.toml", key + "=1");
    CHECK_THROWS_WITH(read(), has("more than 2000 dots"));
  }
  SECTION("a huge one") {
    folder.write("plugin.toml", std::string(100'000, '#'));
    CHECK_THROWS_WITH(read(), has("larger than 64"));
  }
}

TEST_CASE("a program in the plugin's folder is run from /plugin", "[plugins]") {
  for (const auto* program : {"./run.sh", "run.sh", "/plugin/run.sh"}) {
    CHECK(launch_of(fmt::format("command = ['{}']", program), {}).command == Args{"/plugin/run.sh"});
  }
}

TEST_CASE("parameters are checked by type and range, and put in normal form", "[plugins]") {
  const auto* whole = "type = 'int'\nmin = 1\nmax = 10";
  for (const auto* ten : {"010", "10.0", "1e1"}) CHECK(checked_param(whole, ten) == "10");
  CHECK_THROWS_WITH(checked_param(whole, "0"), R"(parameter "v": 0 is below the minimum, 1)");
  CHECK_THROWS_WITH(checked_param(whole, "11"), has("above the maximum, 10"));
  for (const auto* bad : {"", "1.5", "3x", "99999999999999999999"}) {
    CHECK_THROWS_WITH(checked_param(whole, bad), has("not a whole number"));
  }
  const auto* real = "type = 'float'\nmin = 0\nmax = 1.5";
  CHECK(checked_param(real, "0.50") == "0.5");
  CHECK(checked_param(real, "-0") == "0");
  CHECK_THROWS_WITH(checked_param(real, "1.6"), has("above the maximum"));
  CHECK_THROWS_WITH(checked_param(real, "nan"), has("not a number"));
  CHECK(checked_param("type = 'bool'", "true") == "true");
  CHECK_THROWS_WITH(checked_param("type = 'bool'", "yes"), has("not true or false"));
  CHECK_THROWS_WITH(checked_param("type = 'enum'\nvalues = ['a', 'b']", "c"), has(R"("c" is not one of "a", "b")"));
  CHECK(checked_param("type = 'string'\nmax_length = 3", "äöü") == "äöü");
  CHECK_THROWS_WITH(checked_param("type = 'string'\nmax_length = 3", "abcd"), has("4 characters is above"));
  CHECK_THROWS_WITH(checked_param("type = 'string'\nmin_length = 1", ""), has("0 characters is below"));
  CHECK_THROWS_WITH(checked_param("type = 'string'", std::string(30'000, 'x')), has("send more on stdin"));
}

TEST_CASE("a pattern must match the whole value, and cannot be made to backtrack", "[plugins]") {
  const auto* word = "type = 'string'\npattern = '[a-z]+|[0-9]+'";
  CHECK(checked_param(word, "abc") == "abc");
  for (const auto* bad : {"abc1", "1abc", "abc\n"}) CHECK_THROWS_WITH(checked_param(word, bad), has("does not match"));
  CHECK_THROWS_WITH(checked_param("type = 'string'\npattern = '(a+)+(a|aa)*b'", std::string(4000, 'a')),
                    has("does not match"));
}

TEST_CASE("an unknown or missing parameter is named", "[plugins]") {
  const auto* text = "command = ['true']\n[params.width]\ntype = 'int'";
  CHECK_THROWS_WITH(launch_of(text, {{"widht", "1"}}), R"(unknown parameter "widht"; did you mean "width"?)");
  CHECK_THROWS_WITH(launch_of(text, {}), has(R"(parameter "width" is required)"));
  CHECK_THROWS_WITH(launch_of("command = ['true']", {{"a", "1"}}), has("it takes none"));
}

TEST_CASE("a parameter stays one argument, and is not expanded again", "[plugins]") {
  const std::string value = "a b; $(id) '\"\n{v}";
  CHECK(arguments_for("'{v}', 'x={v}!'", "type = 'string'", value) == Args{value, "x=" + value + "!"});
  CHECK(arguments_for("'{v}'", "type = 'string'", "") == Args{""});
}

TEST_CASE("braces that are no placeholder are left alone", "[plugins]") {
  CHECK(arguments_for("'{{v}}', '${HOME}', '{}', '{ print $1 }', '{\"a\":{\"b\":{v}}}', ''", "type = 'int'", "1") ==
        Args{"{v}", "${HOME}", "{}", "{ print $1 }", R"({"a":{"b":1}})", ""});
}

TEST_CASE("a parameter cannot turn into an option", "[plugins]") {
  const auto refused = has("would be read as an option");
  CHECK_THROWS_WITH(arguments_for("'{v}'", "type = 'string'", "--help"), refused);
  CHECK_THROWS_WITH(arguments_for("'{v}.txt'", "type = 'string'", "-o"), refused);
  CHECK_THROWS_WITH(arguments_for("'{v}-r'", "type = 'string'", ""), refused);
  CHECK_THROWS_WITH(arguments_for("'{v}'", "type = 'int'", "-9"), refused);
  CHECK_THROWS_WITH(launch_of("command = ['ls', '{a}{b}']\nparams = {a = {type = 'string'}, b = {type = 'string'}}",
                              {{"a", ""}, {"b", "-l"}}),
                    refused);

  CHECK(arguments_for("'--name={v}'", "type = 'string'", "-x") == Args{"--name=-x"});
  CHECK(arguments_for("'--', '{v}'", "type = 'string'", "-x") == Args{"--", "-x"});
  CHECK(arguments_for("'{v}'", "type = 'int'\nmin = -90", "-9") == Args{"-9"});
  CHECK(arguments_for("'{v}'", "type = 'enum'\nvalues = ['-r']", "-r") == Args{"-r"});
}

TEST_CASE("a plugin's own PYTHONPATH is kept beside the helper's", "[plugins]") {
  CHECK(launch_of("command = ['true']\nenv.PYTHONPATH = '/plugin/lib'", {}).environment.front() ==
        "PYTHONPATH=/plugin/lib:/cordon");
}

TEST_CASE("parameters reach a process as typed JSON, with their defaults", "[plugins]") {
  const auto launch = launch_of(R"(command = ['true']
[params]
n = {type = 'int', default = 3}
x = {type = 'float', default = 2}
b = {type = 'bool', default = true}
s = {type = 'string'}
)",
                                {{"s", "\"\\\n"}});
  const std::string expected = R"({"n":3,"x":2.0,"b":true,"s":"\"\\\n"})";
  CHECK(launch.parameters == expected);
  CHECK(launch.environment == Args{"PYTHONPATH=/cordon", "PYTHONDONTWRITEBYTECODE=1", "CORDON_PARAMS=" + expected,
                                   "CORDON_PARAM_n=3", "CORDON_PARAM_x=2", "CORDON_PARAM_b=true",
                                   "CORDON_PARAM_s=\"\\\n"});
}

}  // namespace cordon::test
