// The record equals what ran. A witness outside the store says what did.
#include "tests/e2e/api_support.hpp"
#include "tests/support/faulty_disk.hpp"
#include "tests/support/witness.hpp"

namespace cordon::test::api {
namespace {

std::vector<json::object> all_records(const Service& service) {
  service.http("GET", "/v1/counts?wait=100s&all=true");
  return service.cordon({"list", "--all", "--json"}).objects();
}

// Returns how many were cancelled without having started.
int check_attempts(const Service& service, Witness& witness) {
  int unstarted = 0;
  for (const auto& record : all_records(service)) {
    INFO(record);
    const auto starts = witness.starts_of(record.at("id").as_int64());
    // A job may be stopped between its start and its first command.
    const bool stopped_early = starts == 0 && record.at("signal") == SIGTERM;
    REQUIRE(record.at("attempts") == (stopped_early ? 1 : starts));
    unstarted += record.at("attempts") == 0 ? 1 : 0;
  }
  return unstarted;
}

}  // namespace

TEST_CASE("cancelling quick jobs records every one that ran", "[records]") {
  Witness witness;
  const Service service(witness.config());
  for (int round = 0; round < 8; ++round) {
    const auto batch = fmt::format("b{}", round);
    service.http("PUT", "/v1/batches/" + batch);
    service.http("POST", "/v1/jobs/bulk?batch=" + batch, lines(shell_job(witness.testify()), 400));
    eventually("the batch is under way", [&] { return witness.starts_of(round * 400 + 40) > 0; });
    post(service, "/v1/jobs/cancel?batch=" + batch);
  }
  CHECK(check_attempts(service, witness) > 0);
}

TEST_CASE("a job that is replaced has not run", "[records]") {
  Witness witness;
  const Service service(ServiceOptions{.config = witness.config(), .workers = 1});
  const auto job = shell_job(witness.testify(), R"("replace": "preview")");
  HttpConnection connection(service.socket());
  for (int i = 0; i < 200; ++i) connection.request("POST", "/v1/jobs/bulk", lines(job, 1 + i % 2));
  CHECK(check_attempts(service, witness) >= 100);
}

TEST_CASE("a replayed or refused request id starts nothing", "[records]") {
  Witness witness;
  const Service service(ServiceOptions{.config = witness.config(), .environment = slow_syncs(2ms)});
  const auto id = service.submit(shell_job(witness.testify()), {"Cordon-Request-Id: r"});
  service.finish(id);
  for (int i = 0; i < 50; ++i) {
    CHECK(service.submit(shell_job(witness.testify()), {"Cordon-Request-Id: r"}) == id);
    CHECK(service.http("POST", "/v1/jobs", shell_job(witness.testify() + ";"), {"Cordon-Request-Id: r"}).code() ==
          "key_reused");
  }
  CHECK(service.finish(service.submit(quick)).at("id") == id + 1);
  for (auto job = id; job < id + 102; ++job) REQUIRE(witness.starts_of(job) == (job == id ? 1 : 0));
}

TEST_CASE("the records of one worker show one job at a time", "[records]") {
  const Service service({.workers = 1});
  service.http("PUT", "/v1/batches/b");
  service.http("POST", "/v1/jobs/bulk?batch=b&last=true", lines(quick, 500));
  std::vector<std::pair<std::string, std::string>> times;
  for (const auto& record : all_records(service))
    times.emplace_back(text_at(record, "started_at"), text_at(record, "finished_at"));
  REQUIRE(times.size() == 500);
  std::ranges::sort(times);
  std::string last_end;
  for (const auto& [start, end] : times) REQUIRE(std::exchange(last_end, end) <= start);
}

TEST_CASE("a job stops counting against max_queued as it starts", "[records]") {
  Witness witness;
  const Service service("[tenants.default]\nmax_queued = 1\n" + witness.config());
  const auto key = GENERATE(false, true);
  for (int i = 0; i < 50; ++i) {
    const auto id =
        service.submit(shell_job(witness.testify() + "; sleep 0.01", key ? fmt::format(R"("key": "{}")", i) : ""));
    eventually("it has started", [&] { return witness.starts_of(id) > 0; });
  }
  post(service, "/v1/pause");
  service.submit(quick);
  CHECK(service.http("POST", "/v1/jobs", quick).code() == "quota_queued");
}

TEST_CASE("a job that is running at each crash starts four times at most", "[records]") {
  Witness witness;
  // Syncs are slow, so that each kill comes before an ordinary start would be on disk.
  Service service(ServiceOptions{.config = witness.config(), .environment = slow_syncs(20ms)});
  const auto id = service.submit(shell_job(witness.testify() + "; sleep 1000"));
  for (int starts = 1;; ++starts) {
    eventually("it starts or ends",
               [&] { return witness.starts_of(id) == starts || service.record(id).at("state") == "failed"; });
    if (witness.starts_of(id) < starts) break;
    REQUIRE(starts <= 4);
    service.restart(SIGKILL);
  }
  CHECK(service.record(id).at("reason") == "interrupted");
}

}  // namespace cordon::test::api
