// What people use at a terminal: top, completion and the man pages.
#include <algorithm>

#include "base/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

namespace cordon::test {
namespace {

// A terminal of 80x24, in a tmux server of its own.
class TmuxTerminal {
 public:
  explicit TmuxTerminal(const std::string& command) {
    tmux({"new-session", "-d", "-x", "80", "-y", "24", "-c", home.path(), command});
  }
  ~TmuxTerminal() { tmux({"kill-server"}); }

  std::string tmux(Args arguments) const {
    arguments.insert(arguments.begin(), {"tmux", "-u", "-f", "/dev/null", "-S", home / "tmux"});
    return execute(arguments, {.environment = {"SHELL=/bin/sh", "HOME=" + home.path().string()}}).out;
  }
  std::string await_text(const std::string& text) const {
    std::string screen;
    eventually("the screen shows " + text, [&] { return (screen = tmux({"capture-pane", "-p"})).contains(text); });
    return screen;
  }

  TempDir home;
};

std::filesystem::path shared_file(std::string_view name) {
  return program("cordon").parent_path().parent_path() / "share" / name;
}

}  // namespace

TEST_CASE("run says on a terminal why its job waits, and shows every attempt there", "[tools][devtools]") {
  const Service service;
  service.cordon({"pause"});
  const TmuxTerminal terminal(
      fmt::format("{} --socket {} run --retries 1 --backoff 1ms -- sh -c 'echo try $CORDON_ATTEMPT; false'; echo "
                  "status $?; sleep 600",
                  program("cordon").string(), service.socket().string()));
  auto piped = service.spawn({"run", "true"});
  terminal.await_text("is waiting for `cordon resume`");
  service.cordon({"resume"});
  CHECK_THAT(terminal.await_text("status 1\n"), Catch::StartsWith("try 1\n"));
  CHECK_THAT(terminal.await_text("try 2"), !has("waiting"));
  CHECK(piped.wait().err.empty());
}

TEST_CASE("top follows the service through a resize and a restart", "[tools][devtools]") {
  Service service("shutdown_timeout = \"1ms\"\n[tenants.shop]\nmax_running = 1\nmax_queued = 7");
  service.await_state(service.submit(shell_job("sleep 1000"), {"Cordon-Tenant: shop"}), "running");
  service.finish(service.submit(R"({"command": ["\u001b[2J界)" + std::string(30, 'x') + R"(-end"]})"));
  for (int i = 0; i < 30; ++i)
    service.submit(shell_job("true", R"("delay": "1h")"), {fmt::format("Cordon-Tenant: t{}", i)});

  const TmuxTerminal terminal(fmt::format("{} top --interval 50ms --socket {}; echo left with $?; cat",
                                          program("cordon").string(), service.socket().string()));
  const auto small = terminal.await_text("start_failed");
  CHECK_THAT(small, has("30 queued, 1 running") && has("busy") && has(" more") && has("█") && !has("-end"));

  terminal.tmux({"resize-window", "-x", "3", "-y", "2"});
  terminal.await_text("Co…");
  terminal.tmux({"resize-window", "-x", "200", "-y", "60"});
  CHECK_THAT(terminal.await_text("-end"), has("[2J界x") && has("0/7") && has("1/1") && has("t29") && !has(" more\n"));

  service.stop();
  terminal.await_text("No contact");
  service.start();
  terminal.await_text("Cordon ");
  terminal.tmux({"send-keys", "q"});
  CHECK_THAT(terminal.await_text("left with"), has("left with 0") && !has("TENANT"));
}

TEST_CASE("top prints updates where there is no terminal", "[tools]") {
  Service service;
  service.finish(service.submit(R"({"command": ["\u001b[2Jgone"]})"));
  const auto page = service.cordon({"top"});
  CHECK(page.status == 0);
  CHECK_THAT(page.out, has("1 failed") && has("WORKER") && has("gone") && !has("\x1b"));
  CHECK_THAT(service.cordon({"top"}, {.user = 65534}).out, has("0 failed") && !has("WORKER") && !has("gone"));
  CHECK(service.cordon({"top", "--json"}).object().at("failed") == 1);
  CHECK(service.cordon({"top", "--json", "--count", "3", "--interval", "10ms"}).objects().size() == 3);
  CHECK(service.cordon({"top", "--interval", "0"}).status == 64);
  service.stop();
  CHECK(service.cordon({"top"}).status == 69);
}

TEST_CASE("bash and zsh complete commands, options and values", "[tools][devtools]") {
  const bool is_bash = GENERATE(true, false);
  const TmuxTerminal terminal(is_bash ? "PS1='> ' bash --norc" : "PS1='> ' zsh -f");
  terminal.home.write("sample.txt", "");
  terminal.home.write("sample-folder/a", "");
  const auto set_up = is_bash ? ". /usr/share/bash-completion/bash_completion; . " +
                                    shared_file("bash-completion/completions/cordon").string()
                              : fmt::format("fpath+={}; autoload compinit; compinit -u -D",
                                            shared_file("zsh/vendor-completions").string());
  terminal.tmux({"send-keys", set_up + "; echo ready$?", "Enter"});
  terminal.await_text("ready0");
  for (const auto& [typed, completed] : std::vector<std::pair<std::string, std::string>>{
           {"doc", "doctor"},
           {"--tenant run plug", "--tenant run plugin"},
           {"plugin le", "plugin learn"},
           {"run --stall", "run --stall-timeout"},
           {"list --state succ", "list --state succeeded"},
           {"run --when-full=rej", "run --when-full=reject"},
           {"fetch --output-dir sam", "fetch --output-dir sample-folder/"},
           {"backup sample.", "backup sample.txt"},
           {"run --env A=b -- sha256su", "run --env A=b -- sha256sum"},
           {"batch --array 1-5 -- sha512su", "batch --array 1-5 -- sha512sum"},
           {"run cat sample.", "run cat sample.txt"}}) {
    terminal.tmux({"send-keys", "C-u", "C-l", "cordon " + typed, "Tab"});
    terminal.await_text("cordon " + completed);
  }
}

TEST_CASE("the man pages have every command and option, and no roff fault", "[tools][devtools]") {
  const auto read_page = [](std::string_view name) {
    const auto ran = execute({"groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", shared_file(name)});
    CHECK(ran.err.empty());
    return ran.out;
  };
  const auto check_options = [](const std::string& page, const std::string& help) {
    const auto options = execute({"grep", "-oP", R"(^ +(-\w, ?)?\K--[a-z-]+)"}, {.input = help}).out;
    CHECK_FALSE(options.empty());
    for (const auto option : split(options, '\n')) CHECK_THAT(page, has(std::string(option)));
  };
  check_options(read_page("man/man8/cordond.8"), execute({program("cordond"), "--help"}).out);
  const auto page = read_page("man/man1/cordon.1");
  for (const std::string command : {"run", "batch", "list", "doctor", "backup"}) {
    CHECK_THAT(page, has("cordon " + command + "\n"));
    check_options(page, execute({program("cordon"), command, "--help"}).out);
  }
}

}  // namespace cordon::test
