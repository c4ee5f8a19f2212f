#include <sys/wait.h>

#include <iostream>
#include <thread>

#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"
#include "tests/torture/audit.hpp"
#include "tests/torture/crowd.hpp"
#include "tests/torture/small_disk.hpp"

namespace cordon::test {
namespace {

void await_refusal(const Crowd& crowd) {
  const auto before = crowd.disk_refusals();
  eventually("a request is refused for the disk's sake", [&] { return crowd.disk_refusals() > before; });
}

// ext4 lets a sync that is under way at that moment report success, so the supervisor must be between system calls.
void fail_under(Service& service, const SmallDisk& disk) {
  const pid_t supervisor = service.supervisor_pid();
  // The main process first, since it would replace a supervisor that stops.
  for (const pid_t process : {service.cordond().pid(), supervisor}) stop_process(process);
  disk.fail();
  for (const pid_t process : {supervisor, service.cordond().pid()}) ::kill(process, SIGCONT);
}

void check_all_kept(Service& service, Crowd& crowd) {
  CHECK(crowd.check() == "");
  REQUIRE(service.stop().status == 0);
  CHECK(audit_folder({service.state_dir()}) == "");
}

void require_disk_full(const Service& service) {
  const auto answer = service.http("POST", "/v1/jobs", shell_job("true"));
  REQUIRE(answer.status == 503);
  REQUIRE(answer.code() == "disk_full");
}

}  // namespace

TEST_CASE("a disk that fails, and loses all that was not synced, loses nothing that was acknowledged", "[disk]") {
  const SmallDisk disk(512_MiB);
  Service service(ServiceOptions{.state_dir = disk.state_dir()});
  Crowd crowd({service.socket(), {.disk_trouble = true}});
  Dice dice(0);
  const auto failures = setting("CORDON_TORTURE_DISK_FAULTS", 4);
  for (std::int64_t round = 0; round < failures; ++round) {
    crowd.await_progress(1 + dice.below(60));
    std::this_thread::sleep_for(dice.up_to(5ms));
    fail_under(service, disk);
    await_refusal(crowd);
    service.stop(SIGKILL);
    disk.remount();
    service.start();
  }
  check_all_kept(service, crowd);
  std::cout << fmt::format("{} disk failures, {} jobs\n", failures, crowd.jobs());
}

TEST_CASE("a commit that a kill left unsynced is synced before anyone hears of it", "[disk]") {
  const SmallDisk disk(64_MiB);
  Service service(ServiceOptions{.state_dir = disk.state_dir()});
  service.stop(SIGKILL);
  store::Database(store::StatePaths{disk.state_dir()}.database(), store::Access::write)
      .execute("PRAGMA synchronous = OFF; UPDATE service SET paused = 1");
  service.start();
  REQUIRE(service.status().at("paused") == true);

  disk.fail();
  service.stop(SIGKILL);
  disk.remount();
  service.start();
  CHECK(service.status().at("paused") == true);
}

TEST_CASE("a disk that fills under load refuses new work, and the service recovers by itself", "[disk]") {
  const SmallDisk disk(512_MiB);
  Service service(ServiceOptions{.state_dir = disk.state_dir()});
  Crowd crowd({service.socket(), {.disk_trouble = true}});
  Dice dice(0);
  const auto fillings = setting("CORDON_TORTURE_DISK_FAULTS", 4);
  for (std::int64_t round = 0; round < fillings; ++round) {
    crowd.await_progress(10 + dice.below(60));
    disk.fill();
    await_refusal(crowd);
    std::this_thread::sleep_for(dice.up_to(100ms));
    disk.make_room();
  }
  check_all_kept(service, crowd);
  std::cout << fmt::format("{} full disks, {} jobs\n", fillings, crowd.jobs());
}

TEST_CASE("a running job records its end on a full disk", "[disk]") {
  const SmallDisk disk(64_MiB);
  Service service(ServiceOptions{.state_dir = disk.state_dir()});
  const auto id = service.submit(shell_job("sleep 1000"));
  service.await_state(id, "running");
  disk.fill();
  require_disk_full(service);
  CHECK(service.http("POST", fmt::format("/v1/jobs/{}/cancel", id)).status == 200);
  CHECK(service.finish(id).at("state") == "cancelled");
}

TEST_CASE("a supervisor starts on a full disk", "[disk]") {
  const SmallDisk disk(64_MiB);
  Service service(ServiceOptions{.state_dir = disk.state_dir()});
  const auto id = service.submit(shell_job("echo kept"));
  service.finish(id);
  service.stop(GENERATE(SIGTERM, SIGKILL));
  disk.fill();
  service.start();
  CHECK(service.stdout_of(id) == "kept\n");
  require_disk_full(service);
}

TEST_CASE("removing jobs on a full disk makes room for new ones", "[disk]") {
  const SmallDisk disk(64_MiB);
  Service service(ServiceOptions{.state_dir = disk.state_dir()});
  std::vector<std::int64_t> ids(120);
  // Logs of this size live in the database, so deleting them takes room before it gives any.
  for (auto& id : ids) id = service.submit(shell_job("head -c 60000 /dev/zero; head -c 60000 /dev/zero >&2"));
  for (const auto id : ids) service.finish(id);
  service.restart();
  disk.fill();
  require_disk_full(service);

  const auto removed = service.http("POST", "/v1/jobs/remove?all=true");
  INFO(removed);
  REQUIRE(removed.status == 200);
  CHECK(removed.object().at("changed") == std::ssize(ids));
  eventually("a job is accepted", [&] { return service.http("POST", "/v1/jobs", shell_job("true")).status == 201; });
}

TEST_CASE("a tenant's queued jobs cannot fill the disk, and can be cancelled and removed when it is full", "[disk]") {
  const SmallDisk disk(64_MiB);
  Service service(ServiceOptions{.config = "[tenants.a]\nmax_storage = '1K'", .state_dir = disk.state_dir()});
  const Args tenant{"Cordon-Tenant: a"};
  std::string jobs;
  for (int i = 0; i < 1000; ++i) jobs += fmt::format(R"({{"command": ["true", "{:450}"], "delay": "1h"}})", "") + '\n';
  while (service.http("POST", "/v1/jobs/bulk", jobs, tenant).object().at("refused").is_null()) continue;
  CHECK(service.finish(service.submit(shell_job("true"))).at("state") == "succeeded");

  disk.fill();
  require_disk_full(service);
  CHECK(service.status().at("disk_full") == true);
  CHECK(service.http("POST", "/v1/jobs/cancel?all=true", "", tenant).status == 200);
  CHECK(service.http("POST", "/v1/jobs/remove?all=true", "", tenant).status == 200);
  eventually("a job is accepted", [&] { return service.http("POST", "/v1/jobs", shell_job("true")).status == 201; });
}

TEST_CASE("a commit that needs more room than the disk has left is given the reserve", "[disk]") {
  const SmallDisk disk(64_MiB);
  Service service(ServiceOptions{.state_dir = disk.state_dir()});
  const auto parent = service.submit(shell_job("true", R"("delay": "1h")"));
  std::string children;
  for (int i = 0; i < 2000; ++i) children += shell_job("true", fmt::format(R"("after": {})", parent)) + '\n';
  for (int i = 0; i < 6; ++i) REQUIRE(service.http("POST", "/v1/jobs/bulk", children).object().at("refused").is_null());
  service.restart();
  const auto spare = disk.state_dir() / "spare";
  write_file(spare, std::string(1'300'000, 'x'));
  disk.fill();
  std::filesystem::remove(spare);
  sync_path(disk.state_dir());
  CHECK(service.http("POST", fmt::format("/v1/jobs/{}/cancel", parent)).status == 200);
  CHECK(service.status().at("failed") == 12'000);
}

}  // namespace cordon::test
