#include <sys/syscall.h>

#include "tests/support/catch.hpp"
#include "tests/support/faulty_disk.hpp"
#include "tests/support/service.hpp"

namespace cordon::test {
namespace {

// A supervisor with a state folder of its own, on a socket path that others want too.
class Rival {
 public:
  explicit Rival(const std::filesystem::path& socket, Args environment = {})
      : process({program("cordond"), "--config", home_.write("cordon.toml", ""), "--state-dir", home_ / "state",
                 "--socket", socket, "--workers", "1"},
                {.environment = std::move(environment), .before_exec = [&] { cgroup_.enter(); }}) {}

  [[nodiscard]] std::string proc_file(std::string_view name) const {
    return read_file(fmt::format("/proc/{}/{}", process.pid(), name));
  }

  [[nodiscard]] bool becomes_ready() const {
    eventually("it is ready or has given up", [&] { return !process.running() || process.err().contains("is ready"); });
    return process.running();
  }

  void stop() {
    process.signal(SIGTERM);
    REQUIRE(process.wait().status == 0);
  }

 private:
  TempDir home_;
  DelegatedCgroup cgroup_{0};

 public:
  Process process;
};

}  // namespace

TEST_CASE("of two supervisors that start together on one socket path, one gets it", "[lifecycle]") {
  const TempDir folder;
  Rival first(folder / "socket", preloading(built("tests/libstop_at_listen.so"), {}));
  eventually("the first has stopped", [&] { return first.proc_file("status").contains("State:\tT"); });
  const Rival second(folder / "socket");
  eventually("the second waits for a lock, or has gone ahead", [&] {
    return !second.process.err().empty() || second.proc_file("syscall").starts_with(fmt::format("{} ", SYS_flock));
  });
  first.process.signal(SIGCONT);
  REQUIRE(first.becomes_ready());
  REQUIRE(!second.becomes_ready());
  CHECK_THAT(second.process.err(), has("is listening on"));
  CHECK(HttpConnection(folder / "socket").request("GET", "/v1/status").status == 200);
  first.stop();
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE("a supervisor that stops leaves its successor's socket", "[lifecycle]") {
  Service old(ServiceOptions{.workers = 1});
  std::filesystem::remove(old.socket());
  Rival successor(old.socket());
  REQUIRE(successor.becomes_ready());
  REQUIRE(old.stop().status == 0);
  CHECK(old.http("GET", "/v1/status").status == 200);
  successor.stop();
  CHECK(!std::filesystem::exists(old.socket()));
}

}  // namespace cordon::test
