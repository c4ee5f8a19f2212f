#include <netinet/in.h>
#include <sys/socket.h>

#include <fstream>
#include <iostream>
#include <set>
#include <thread>

#include "store/rows.hpp"
#include "store/spool.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"
#include "tests/torture/audit.hpp"
#include "tests/torture/crowd.hpp"

namespace cordon::test {
namespace {

// Hears from each at-most-once job that really starts, whatever the store says.
class Witness {
 public:
  Witness() : socket_(checked(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")) {
    socklen_t size = sizeof address_;
    checked(::bind(socket_.get(), reinterpret_cast<sockaddr*>(&address_), size), "bind");
    checked(::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address_), &size), "getsockname");
  }

  [[nodiscard]] int port() const { return ntohs(address_.sin_port); }

  void listen() {
    std::array<char, 100> key{};
    for (ssize_t size = 0; (size = ::recv(socket_.get(), key.data(), key.size(), 0)) > 0;) {
      if (!started.emplace(key.data(), size).second) started_again.emplace(key.data(), size);
    }
  }

  std::set<std::string> started;
  std::set<std::string> started_again;

 private:
  Fd socket_;
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

bool a_job_process_lives() {
  const auto mark = Crowd::daemon_mark();
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    std::string command;
    std::getline(std::ifstream(process.path() / "cmdline"), command);
    if (command.contains(mark)) return true;
  }
  return false;
}

class Killer {
 public:
  explicit Killer(Service& service) : service_(service) {}

  // Leaves the supervisor running.
  void strike() {
    const auto choice = dice_.below(10);
    std::this_thread::sleep_for(dice_.up_to(5ms));
    if (choice < 3) return kill_a_worker();
    if (choice < 5) {
      service_.cordond().signal(SIGTERM);
      std::this_thread::sleep_for(dice_.up_to(20ms));
    }
    count(service_.stop(SIGKILL));
    if (dice_.one_in(4)) eventually("no job outlives its supervisor", [] { return !a_job_process_lives(); });
    while (dice_.one_in(3)) kill_while_starting();
    const auto before = steady_now();
    service_.start();
    start_time_ = steady_now() - before;
  }

  std::int64_t kills = 0;

 private:
  void count(const Ran& ran) {
    INFO(ran);
    // It may have finished its shutdown first.
    REQUIRE((ran.status == 128 + SIGKILL || ran.status == 0));
    kills += ran.status != 0 ? 1 : 0;
  }

  void kill_a_worker() {
    const auto status = service_.status();
    const auto& worker = dice_.pick(status.at("workers").as_array());
    if (worker.at("state") != "busy" && worker.at("state") != "idle") return;
    checked(::kill(static_cast<pid_t>(worker.at("pid").as_int64()), SIGKILL), "kill");
    ++kills;
    eventually("the worker is replaced", [&] {
      return service_.status().at("workers").at(worker.at("slot").as_int64()).at("pid") != worker.at("pid");
    });
  }

  void kill_while_starting() {
    Process starting({program("cordond"), "--config", service_.config_file(), "--state-dir", service_.state_dir(),
                      "--socket", service_.socket(), "--workers", "2"},
                     {.before_exec = [&] { cgroup_.enter(); }});
    std::this_thread::sleep_for(dice_.up_to(start_time_));
    starting.signal(SIGKILL);
    count(starting.wait());
  }

  Service& service_;
  Dice dice_{0};
  DelegatedCgroup cgroup_{0};
  Duration start_time_ = 50ms;
};

void survive_kills(std::int64_t kills, const Excuses& excuses) {
  Service service(fmt::format("[queue]\nretention = \"{}\"\n[tenants.default]\nallow_network = true",
                              to_string(excuses.retention)));
  Witness witness;
  Crowd crowd({service.socket(), excuses, witness.port()});
  Killer killer(service);
  for (Dice dice(1); killer.kills < kills || witness.started.empty(); witness.listen()) {
    crowd.await_progress(1 + dice.below(40));
    killer.strike();
  }

  CHECK(crowd.check() == "");
  witness.listen();
  CHECK(witness.started_again == std::set<std::string>());
  CHECK(!a_job_process_lives());
  REQUIRE(service.stop().status == 0);
  const store::StatePaths paths{service.state_dir()};
  CHECK(audit_folder(paths) == "");
  CHECK(std::filesystem::is_empty(paths.staging()));
  store::Database db(paths.database(), store::Access::read);
  // Every submission was sent until it was acknowledged, so any further id is a job that was made twice.
  if (excuses.retention > patience) CHECK(number(store::load_service(db).last_job) == crowd.jobs());
  std::cout << fmt::format("{} kills, {} jobs, retention {}\n", killer.kills, crowd.jobs(),
                           to_string(excuses.retention));
}

}  // namespace

TEST_CASE("kills at random moments lose no job, double none and change no result", "[crash]") {
  survive_kills(setting("CORDON_TORTURE_KILLS", 40) * 3 / 4, {});
}

TEST_CASE("kills during retention leave rows and files in agreement", "[crash]") {
  survive_kills(setting("CORDON_TORTURE_KILLS", 40) / 4, {.retention = 300ms});
}

TEST_CASE("the checker notices commits that did not reach the disk", "[crash]") {
  Service service;
  const store::StatePaths paths{service.state_dir()};
  Crowd crowd({service.socket()});
  crowd.await_progress(10);
  service.stop();
  const auto older = read_file(paths.database());
  service.start();
  crowd.await_progress(60);
  REQUIRE(crowd.check() == "");
  service.stop();

  write_file(paths.database(), older);
  service.start();
  CHECK_THAT(crowd.check(), has("it is lost"));
}

TEST_CASE("the checker notices a changed result, a wrong counter and a partial file", "[crash]") {
  Service service;
  const store::StatePaths paths{service.state_dir()};
  Crowd crowd({service.socket()});
  crowd.await_progress(60);
  service.finish(service.submit(shell_job("head -c 100000 /dev/zero")));
  REQUIRE(crowd.check() == "");
  service.stop();
  REQUIRE(audit_folder(paths) == "");

  {
    store::Database db(paths.database(), store::Access::write);
    db.execute("UPDATE endings SET run_time = run_time + 1; UPDATE tenants SET failed = failed + 1");
    const auto file = db.one<store::FileId>("SELECT id FROM files WHERE spooled").value();
    std::filesystem::resize_file(store::spool_path(paths.spool(), file), 100);
  }
  CHECK_THAT(audit_folder(paths), has("a tenant's counts equal its jobs") && has("is partial"));
  service.start();
  CHECK_THAT(crowd.check(), has("its result has changed"));
}

}  // namespace cordon::test
