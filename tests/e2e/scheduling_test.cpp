#include <sys/stat.h>

#include <set>

#include "runner/protocol/frames.hpp"
#include "tests/e2e/api_support.hpp"

namespace cordon::test::api {
namespace {

std::string start_of(const Service& service, std::int64_t id) { return text_at(service.finish(id), "started_at"); }

json::object counts_when_ended(const Service& service, std::string_view selection) {
  return service.http("GET", fmt::format("/v1/counts?wait=100s&{}", selection)).object();
}

}  // namespace

TEST_CASE("a tenant with a long backlog does not hold up another", "[scheduling]") {
  const Service service({.workers = 1});
  post(service, "/v1/pause");
  for (int i = 0; i < 5; ++i) service.http("POST", "/v1/jobs/bulk", lines(quick, 2000));
  const auto other = service.submit(quick, {"Cordon-Tenant: other"});
  post(service, "/v1/resume");
  CHECK(start_of(service, other) < start_of(service, 100));
  post(service, "/v1/jobs/cancel?all=true");
  const auto counts = counts_when_ended(service, "all=true");
  CHECK(counts.at("succeeded").as_int64() + counts.at("cancelled").as_int64() == 10'000);
}

TEST_CASE("a higher priority runs first, and a delay holds a job back", "[scheduling]") {
  const Service service({.workers = 1});
  post(service, "/v1/pause");
  const auto low = service.submit(shell_job("sleep 0.01"));
  const auto high = service.submit(shell_job("sleep 0.01", R"("priority": 5)"));
  const auto delayed = service.submit(quick_with(R"("priority": 9, "delay": "300ms")"));
  post(service, "/v1/resume");
  CHECK(start_of(service, high) < start_of(service, low));
  CHECK(service.finish(delayed).at("wait_ms").as_double() >= 299);
}

TEST_CASE("a pool has its own workers and queue", "[scheduling]") {
  const Service service(ServiceOptions{.config = "[pools.slow]\nworkers = 1\ncapacity = 1", .workers = 1});
  const std::string slow = R"({"command": ["sleep", "1000"], "pool": "slow"})";
  service.await_state(service.submit(slow), "running");
  const auto waiting = service.submit(slow);
  CHECK(service.http("POST", "/v1/jobs", slow).code() == "queue_full");
  CHECK(service.finish(service.submit(quick)).at("state") == "succeeded");
  CHECK_THAT(text_at(service.record(waiting), "waiting_for"), has(R"(a free worker in pool "slow")"));
}

TEST_CASE("replace takes a queued job's place, even in a full queue, and spares a running one", "[scheduling]") {
  const Service service(ServiceOptions{.config = "[queue]\ncapacity = 1", .workers = 1});
  const std::string job = R"({"command": ["sleep", "1000"], "replace": "preview"})";
  const auto running = service.submit(job);
  service.await_state(running, "running");
  const auto stale = service.submit(job);
  const auto fresh = service.submit(job);
  CHECK(service.record(stale).at("state") == "cancelled");
  CHECK(text_at(service.record(stale), "message") == fmt::format("replaced by job {}", fresh));
  CHECK(service.record(running).at("state") == "running");
  CHECK(service.http("POST", "/v1/jobs", quick_with(R"("replace": "other")")).status == 429);
}

TEST_CASE("a deadline ends a queued job unstarted and frees its place, and stops a running one", "[scheduling]") {
  const Service service(ServiceOptions{.config = "[queue]\ncapacity = 1", .workers = 1});
  const auto blocker = run_endless(service);
  for (const char* more :
       {R"("deadline": "50ms")", R"("deadline": "50ms", "after": 1)", R"("deadline": "2001-01-01T00:00:00Z")"}) {
    const auto expired = service.finish(service.submit(quick_with(more)));
    CHECK(expired.at("reason") == "deadline");
    CHECK(expired.at("started_at").is_null());
  }
  post(service, job_path(blocker, "/cancel"));
  service.finish(blocker);
  // On a slow machine a short deadline may pass before the job starts, which shows nothing.
  json::object late;
  for (Duration deadline = 250ms; late.empty() || late.at("attempts") == 0; deadline *= 2) {
    REQUIRE(deadline < patience);
    late = service.finish(service.submit(
        fmt::format(R"({{"command": ["sleep", "1000"], "deadline": "{}", "retries": 3}})", to_string(deadline))));
    REQUIRE(late.at("reason") == "deadline");
  }
  CHECK(late.at("attempts") == 1);
  CHECK(late.at("signal") == SIGTERM);
}

TEST_CASE("failures are retried after a growing wait, and every attempt stays readable", "[scheduling]") {
  const Service service;
  const auto id = service.submit(
      shell_job("echo try $CORDON_ATTEMPT; test $CORDON_ATTEMPT = 4", R"("retries": 2, "backoff": "40ms")"));
  CHECK(service.finish(id).at("attempts") == 3);
  const auto attempts = service.http("GET", job_path(id, "/attempts")).object().at("attempts").as_array();
  const auto time = [&](std::size_t attempt, const char* field) {
    return parse_timestamp(attempts.at(attempt).at(field).as_string());
  };
  CHECK(time(1, "started_at") - time(0, "finished_at") >= 39ms);
  CHECK(time(2, "started_at") - time(1, "finished_at") >= 79ms);
  CHECK(service.http("GET", job_path(id, "/stdout?attempt=2")).body == "try 2\n");
  CHECK(service.http("GET", job_path(id, "/stdout?attempt=4")).status == 404);

  post(service, job_path(id, "/retry"));
  CHECK(service.finish(id).at("state") == "succeeded");
  CHECK(service.stdout_of(id) == "try 4\n");
  CHECK(service.http("POST", job_path(id, "/retry")).object().at("changed") == 0);
}

TEST_CASE("a failure fails the jobs after it, and retrying it revives them with its outputs", "[scheduling]") {
  const Service service;
  const auto build =
      service.submit(shell_job("echo built >a; test $CORDON_ATTEMPT = 2", R"("key": "build", "outputs": ["a"])"));
  const auto check = service.submit(shell_job("cat a", R"("after": "build")"));
  const auto report = service.submit(quick_with(fmt::format(R"("after": {})", check)));
  const auto cleanup = service.submit(quick_with(fmt::format(R"("after_any": {})", report)));
  CHECK(service.finish(cleanup).at("state") == "succeeded");
  CHECK(service.record(report).at("reason") == "dependency");

  CHECK(service.http("POST", job_path(build, "/retry")).object().at("changed") == 3);
  CHECK(service.finish(report).at("state") == "succeeded");
  CHECK(service.stdout_of(check) == "built\n");

  const auto clash =
      fmt::format(R"("after": "build", "inputs": [{{"name": "a", "file": "{}"}}])", upload(service, "mine"));
  CHECK_THAT(text_at(service.finish(service.submit(quick_with(clash))), "message"), has(R"(named "a")"));
}

TEST_CASE("a job after a batch waits until the batch is closed and has ended, and a cycle is refused", "[scheduling]") {
  const Service service;
  for (const char* name : {"/v1/batches/a", "/v1/batches/b"}) service.http("PUT", name);
  service.http("POST", "/v1/jobs/bulk?batch=a", quick);
  service.http("POST", "/v1/jobs/bulk?batch=b&last=true", quick_with(R"("after_batch": "a")"));
  service.finish(1);
  CHECK_THAT(text_at(service.record(2), "waiting_for"), has(R"(batch "a")"));
  for (const char* cycle : {R"("after_batch": "a")", R"("after_batch": "b")", R"("after": 2)"}) {
    CHECK_THAT(service.http("POST", "/v1/jobs/bulk?batch=a", quick_with(cycle)).body, has("cycle"));
  }
  service.http("POST", "/v1/jobs/bulk?batch=a&last=true", shell_job("exit 1"));
  CHECK(start_of(service, 2) >= text_at(service.finish(3), "finished_at"));
}

TEST_CASE("slow jobs among quick ones are not left to the one worker that was handed them", "[scheduling]") {
  const Service service;
  constexpr int quick_jobs = 600;
  constexpr int slow_jobs = 60;
  service.http("PUT", "/v1/batches/b");
  const auto slow = lines(shell_job("sleep 0.05; readlink /proc/self/ns/pid"), slow_jobs);
  service.http("POST", "/v1/jobs/bulk?batch=b&last=true", lines(quick, quick_jobs) + slow + lines(quick, quick_jobs));
  REQUIRE(counts_when_ended(service, "batch=b").at("succeeded") == 2 * quick_jobs + slow_jobs);
  // Each worker has its own PID namespace.
  std::set<std::string> workers;
  for (int id = quick_jobs + 1; id <= quick_jobs + slow_jobs; ++id) workers.insert(service.stdout_of(id));
  CHECK(workers.size() == 2);
}

TEST_CASE("a batch that stops lets a job finish that has only just started", "[scheduling]") {
  const TempDir folder;
  const auto fifo = (folder / "fifo").string();
  REQUIRE((::mkfifo(fifo.c_str(), 0) == 0 && ::chmod(fifo.c_str(), 0666) == 0));
  const Service service(fmt::format("[sandbox]\nsystem_paths = ['{}']", folder.path().string()));
  service.http("PUT", "/v1/batches/b", R"({"max_failures": 1})");
  // The first job fails as soon as the second has started, which then waits for the test.
  const auto second = fmt::format("echo > {0}; until test -e {0}.go; do sleep 0.01; done", fifo);
  service.http(
      "POST", "/v1/jobs/bulk?batch=b",
      fmt::format("{}\n{}\n{}", shell_job(fmt::format("read x < {}; exit 1", fifo)), shell_job(second), quick));
  CHECK(service.finish(3).at("state") == "cancelled");
  folder.write("fifo.go", "");
  CHECK(service.finish(1).at("state") == "failed");
  CHECK(service.finish(2).at("state") == "succeeded");
}

TEST_CASE("a batch stops at its max_failures, and a new run takes up what is left", "[scheduling]") {
  const Service service;
  std::string jobs = quick_with(R"("item": "good")") + "\n";
  for (int i = 0; i < 50; ++i) jobs += shell_job("test $CORDON_ATTEMPT = 2", fmt::format(R"("item": "{}")", i)) + "\n";
  service.http("PUT", "/v1/batches/b", R"({"max_failures": 3, "max_running": 1})");
  service.http("POST", "/v1/jobs/bulk?batch=b", jobs);
  const auto stopped = counts_when_ended(service, "batch=b");
  CHECK(stopped.at("failed") == 3);
  CHECK(stopped.at("cancelled") == 47);
  CHECK(service.http("POST", "/v1/jobs/bulk?batch=b", quick).code() == "batch_stopped");

  const auto cursor = service.http("PUT", "/v1/batches/b").object().at("cursor").as_int64();
  const auto rerun = service.http("POST", "/v1/jobs/bulk?batch=b", jobs).object().at("jobs");
  CHECK(rerun.at(0).at("status") == "skipped");
  CHECK(rerun.at(50).at("status") == "retried");
  CHECK(counts_when_ended(service, "batch=b").at("succeeded") == 4);
  CHECK(service.http("POST", "/v1/jobs/bulk?batch=b", jobs).object().at("jobs").at(50).at("status") == "replayed");

  const auto results = service.http("GET", fmt::format("/v1/batches/b/results?after={}", cursor)).body;
  int records = 0;
  for (std::string_view rest = results; const auto frame = take_frame(rest);)
    records += frame->kind == "record" ? 1 : 0;
  CHECK(records == 50);
}

}  // namespace cordon::test::api
