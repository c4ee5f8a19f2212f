#include <sched.h>

#include "tests/e2e/plugin_service.hpp"
#include "tests/e2e/sandbox_lab.hpp"

namespace cordon::test {

TEST_CASE("a resident that fails after answering does not fail the job that it has not read", "[sandbox]") {
  const std::string failure = GENERATE("exit 1", "echo junk; sleep 1000", "unshare --user true 2>/dev/null");
  CAPTURE(failure);
  PluginService plugins;
  // It fails only once the next job has been sent to it.
  plugins.add_script("once",
                     "exec <&3 >&3; echo ready 1; read -r _ id _ size _; head -c $size >/dev/null; echo done $id 0; "
                     "python3 -c 'import select; select.select([0], [], [])'; " +
                         failure,
                     "resident = true");
  plugins.reload();
  for (int job = 0; job < 3; ++job) {
    const auto ran = plugins.run("once");
    CHECK(ran.end() == "succeeded");
    CHECK(ran.field("attempts") == "1");
  }
}

TEST_CASE("a resident that has shut its socket does not fail the next job", "[sandbox]") {
  PluginService plugins;
  plugins.add_script("deaf",
                     "exec <&3 >&3; echo ready 1; read -r _ id _ size _; head -c $size >/dev/null; "
                     "python3 -c 'import socket; socket.socket(fileno=0).shutdown(socket.SHUT_RD)'; "
                     "echo done $id 0; sleep 1000",
                     "resident = true");
  plugins.reload();
  for (int job = 0; job < 3; ++job) CHECK(plugins.run("deaf").end() == "succeeded");
}

TEST_CASE("a plugin that is never ready, or lacks its program, is paused", "[plugins]") {
  const bool hangs = GENERATE(true, false);
  PluginService plugins;
  plugins.add_script("p", "sleep 1000", hangs ? "resident = true" : "requires = ['no-such-program']");
  plugins.reload();
  for (int job = 0; job < 5; ++job) {
    CHECK_THAT(plugins.run("p", R"("timeout": "50ms")").end(),
               has(hangs ? "never said that it was ready" : "not installed"));
  }
  CHECK(plugins.service.status().at("paused_plugins").as_array().size() == 1);
}

TEST_CASE("a job does not inherit the scheduling policy with which its worker served a resident", "[sandbox]") {
  const Lab lab({.workers = 1});
  std::string jobs;
  for (int i = 0; i < 20; ++i) jobs += "{\"plugin\": \"sha256\"}\n";
  // Its seccomp profile needs a new launcher thread.
  jobs += shell_job("cut -d' ' -f41 /proc/self/stat", R"("learn": true)");
  lab.http("PUT", "/v1/batches/b");
  REQUIRE(lab.http("POST", "/v1/jobs/bulk?batch=b&last=true", jobs).status == 200);
  CHECK(lab.ended(21).out == fmt::format("{}\n", ::sched_getscheduler(0)));
}

TEST_CASE("a job cannot make a socket linger, which its worker might have to close", "[sandbox]") {
  const Lab lab;
  const auto job = lab.shell(
      "python3 -c 'import socket as s, struct; a = s.socket(); option = s.SOL_SOCKET, s.SO_LINGER; "
      "a.setsockopt(*option, struct.pack(\"ii\", 1, 99)); print(a.getsockopt(*option, 8)[0])'");
  CHECK(job.out == "0\n");
}

}  // namespace cordon::test
