#include <poll.h>

#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"
#include "tests/torture/audit.hpp"
#include "tests/torture/small_disk.hpp"

namespace cordon::test {
namespace {

bool worker_is_busy(const Service& service) {
  return service.status().at("workers").as_array().at(0).at("state") == "busy";
}

// The tenant is known from then on.
void run_a_job(const Service& service) {
  const auto id = service.submit(shell_job("echo own"));
  const auto record = service.finish(id);
  CHECK(record.at("state") == "succeeded");
  CHECK(record.at("attempts") == 1);
  CHECK(service.stdout_of(id) == "own\n");
}

}  // namespace

TEST_CASE("a job starts before its admission is on disk only if it can leave no trace outside", "[disk]") {
  const auto [fields, starts] =
      GENERATE(std::pair(R"("priority": 0)", true), std::pair(R"("network": true)", false),
               std::pair(R"("mounts": ["usr"])", false), std::pair(R"("at_most_once": true)", false));
  CAPTURE(fields);
  const SmallDisk disk(64_MiB);
  const Service service(
      ServiceOptions{.config = "[tenants.default]\nallow_network = true\n[mounts.usr]\npath = '/usr/share'",
                     .workers = 1,
                     .state_dir = disk.state_dir()});
  run_a_job(service);
  HttpConnection client(service.socket());
  // Now the connection is accepted, and its next request is read before that of any new one.
  REQUIRE(client.request("GET", "/v1/status").status == 200);
  {
    const auto frozen = disk.freeze();
    client.send(http_request("POST", "/v1/jobs", shell_job("sleep 1000", fields)));
    if (starts) eventually("the job starts", [&] { return worker_is_busy(service); });
    for (int look = 0; look < 3; ++look) CHECK(worker_is_busy(service) == starts);
    CHECK(service.status().at("queued") == 0);
    pollfd answer{client.fd(), POLLIN, 0};
    CHECK(::poll(&answer, 1, 0) == 0);
  }
  const auto id = client.receive().object().at("id").as_int64();
  service.await_state(id, "running");
  CHECK(service.http("POST", fmt::format("/v1/jobs/{}/cancel", id)).status == 200);
  const auto record = service.finish(id);
  CHECK(record.at("attempts") == 1);
  CHECK(record.at("submitted_at").as_string() <= record.at("started_at").as_string());
}

TEST_CASE("a job that started early and was not admitted is killed, and no other gets its result", "[disk]") {
  const SmallDisk disk(64_MiB);
  Service service(ServiceOptions{.config = "kill_grace = '1h'", .workers = 1, .state_dir = disk.state_dir()});
  const Args again{"Cordon-Request-Id: again"};
  const auto endless = shell_job("trap '' TERM; echo early; sleep 1000");
  SECTION("it was a replay") {
    REQUIRE(service.http("POST", "/v1/pause").status == 200);
    const auto id = service.submit(endless, again);
    REQUIRE(service.http("POST", fmt::format("/v1/jobs/{}/cancel", id)).status == 200);
    REQUIRE(service.http("POST", "/v1/resume").status == 200);
    const auto replay = service.http("POST", "/v1/jobs", endless, again);
    CHECK(replay.status == 200);
    CHECK(replay.object().at("id") == id);
  }
  SECTION("the disk was full") {
    run_a_job(service);
    disk.fill();
    CHECK(service.http("POST", "/v1/jobs", endless).code() == "disk_full");
    disk.make_room();
  }
  run_a_job(service);
  CHECK(service.http("GET", "/v1/jobs").object().at("jobs").as_array().size() == 2);
  REQUIRE(service.stop().status == 0);
  CHECK(audit_folder({service.state_dir()}) == "");
}

}  // namespace cordon::test
