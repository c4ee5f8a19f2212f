#include <list>

#include "tests/e2e/api_support.hpp"

namespace cordon::test::api {
namespace {

std::uintmax_t size_of_tree(const std::filesystem::path& folder) {
  std::uintmax_t total = 0;
  std::error_code gone;
  for (std::filesystem::recursive_directory_iterator each(folder, gone), end; each != end; each.increment(gone)) {
    const auto size = each->file_size(gone);
    if (!gone && each->path().filename() != "reserve") total += size;
  }
  return total;
}

}  // namespace

TEST_CASE("a user with too many connections is refused, yet can cancel, and others are served", "[bounds]") {
  const Service service("max_connections = 16");
  const auto id = as_user(service, nobody, "POST", "/v1/jobs", endless).object().at("id").as_int64();
  std::list<HttpConnection> idle;
  for (int i = 0; i < 100; ++i) idle.emplace_back(service.socket(), nobody);

  const auto refused = as_user(service, nobody, "POST", "/v1/jobs", quick);
  CHECK(refused.status == 503);
  CHECK_THAT(refused.body, has("max_connections"));
  CHECK(as_user(service, nobody, "GET", "/v1/status").status == 200);
  CHECK(as_user(service, nobody, "POST", job_path(id, "/cancel")).status == 200);
  CHECK(as_user(service, daemon_user, "POST", "/v1/jobs", quick).status == 201);
  idle.clear();
  eventually("it is served again", [&] { return as_user(service, nobody, "POST", "/v1/jobs", quick).status == 201; });
}

TEST_CASE("waiters that hang up give their connections back", "[bounds]") {
  const Service service("max_connections = 16");
  const auto id = run_endless(service);
  for (int i = 0; i < 30; ++i) {
    HttpConnection waiter(service.socket());
    waiter.send(http_request("GET", job_path(id, i % 2 == 0 ? "?wait=5m" : "/stream")));
  }
  eventually("it is served", [&] { return service.http("POST", "/v1/jobs", quick).status == 201; });
}

TEST_CASE("half-sent large requests hold only their user's share of memory", "[bounds]") {
  Service service;
  std::list<HttpConnection> slow;
  int refused = 0;
  for (int i = 0; i < 30; ++i) {
    auto& connection = slow.emplace_back(service.socket(), nobody);
    connection.send("POST /v1/jobs/bulk HTTP/1.1\r\nContent-Length: 4000000\r\nExpect: 100-continue\r\n\r\n");
    refused += connection.receive().status == 503 ? 1 : 0;
  }
  CHECK(refused == 26);
  CHECK(as_user(service, nobody, "POST", "/v1/jobs", quick).status == 201);
  CHECK(service.http("POST", "/v1/jobs", quick_with(fmt::format(R"("stdin_text": "{:3000000}")", ""))).status == 201);
}

TEST_CASE("a request of very many values is refused before it is parsed", "[bounds]") {
  const Service service;
  const auto many = lines("1", 200'000, ',') + "1";
  CHECK(service.http("POST", "/v1/jobs", quick_with(fmt::format(R"("after": [{}])", many))).status == 413);
  CHECK(service.http("POST", "/v1/jobs", quick_with(fmt::format(R"("stdin_text": "\"{}")", many))).status == 201);
}

TEST_CASE("a large answer that has no room is refused rather than cut short", "[bounds]") {
  const Service service;
  post(service, "/v1/pause");
  const auto wordy = fmt::format(R"({{"command": ["true", "{:500}"]}})", "");
  REQUIRE(service.http("POST", "/v1/jobs/bulk", lines(wordy, 1000)).status == 200);
  std::list<HttpConnection> stalled;
  for (int i = 0; i < 60; ++i) stalled.emplace_back(service.socket()).send(http_request("GET", "/v1/jobs?limit=1000"));
  CHECK(service.http("GET", "/v1/jobs?limit=1000").code() == "busy");
}

TEST_CASE("an odd request is refused, and not taken for another", "[bounds]") {
  const Service service;
  HttpConnection connection(service.socket());
  connection.send("POST /v1/files HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\nabc");
  CHECK(connection.receive().status == 400);
  CHECK(service.http("POST", "/v1/jobs/cancel?all=").status == 400);
  CHECK(service.http("GET", "/v1/backup", "", {"Cordon-Tenant: a"}).status == 400);
  CHECK_THAT(service.http("PUT", "/v1/jobs").body, has("GET, HEAD, POST"));
  CHECK_THAT(service.http("POST", "/v1/jobs", "{\n\"command\": x}").body, has("line 2, column 12"));
}

TEST_CASE("outputs are stored once for all the jobs after them, and outlive their removed job for those", "[bounds]") {
  const Latch latch;
  const Service service(latch.config());
  const auto storage = [&] { return service.status().at("tenants").at(0).at("storage_bytes").as_int64(); };
  const auto gate = service.submit(latch.job());
  const auto parent = service.submit(shell_job("mkdir o; cd o; seq 200 | xargs touch; echo x >1", R"("outputs": "o")"));
  service.finish(parent);
  const auto with_outputs = storage();
  std::vector<std::int64_t> children(5);
  for (auto& id : children)
    id = service.submit(shell_job("cat o/1", fmt::format(R"("after": [{}, {}])", parent, gate)));
  CHECK(storage() == with_outputs);

  REQUIRE(service.http("DELETE", job_path(parent)).status == 200);
  CHECK(service.http("GET", job_path(parent, "/outputs/o/1")).status == 410);
  latch.open();
  for (const auto id : children) CHECK(service.finish(id).at("stdout_bytes") == 2);
  CHECK(storage() == 5 * 2);
}

TEST_CASE("removing a job deletes its message and its upload, but not one made for the next job", "[bounds]") {
  const Service service;
  const auto job = fmt::format(R"({{"command": ["/secret"], "stdin_file": "{}"}})", upload(service, "same"));
  const auto run_and_remove = [&](bool upload_again) {
    const auto id = service.submit(job);
    service.finish(id);
    if (upload_again) upload(service, "same");
    CHECK_THAT(json::serialize(service.status()), has("secret"));
    REQUIRE(service.http("DELETE", job_path(id)).status == 200);
    CHECK_THAT(json::serialize(service.status()), !has("secret"));
  };
  run_and_remove(true);
  run_and_remove(false);
  CHECK(service.http("POST", "/v1/jobs", job).code() == "unknown_file");
}

TEST_CASE("one tenant's failures do not push another's out of its status", "[bounds]") {
  const Service service;
  service.finish(service.submit(R"({"command": ["false"]})", {"Cordon-Tenant: a"}));
  REQUIRE(service.cordon({"batch", "--array", "1-600", "--", "false"}).status == 1);
  CHECK(service.http("GET", "/v1/status", "", {"Cordon-Tenant: a"}).object().at("recent_failures").as_array().size() ==
        1);
}

TEST_CASE("a client that stops reading a log slows neither the job nor anyone else", "[bounds]") {
  const Latch latch;
  Service service(latch.config());
  const auto gate = service.submit(latch.job());
  const auto id = service.submit(shell_job("head -c 50000000 /dev/zero", fmt::format(R"("after": {})", gate)));
  std::list<HttpConnection> stalled;
  for (int i = 0; i < 20; ++i)
    stalled.emplace_back(service.socket()).send(http_request("GET", job_path(id, "/stdout?follow=true")));
  latch.open();
  CHECK(service.finish(id).at("stdout_bytes") == 50'000'000);
  CHECK(service.finish(service.submit(quick)).at("state") == "succeeded");
  CHECK(stalled.front().receive().body.size() == 50'000'000);
}

TEST_CASE("remove deletes a job's bytes from the disk, and its key lives on", "[bounds]") {
  const Service service;
  const std::string secret = "a-secret-that-must-not-linger";
  const auto job =
      shell_job("cat in; cat in in >out; echo " + secret,
                fmt::format(R"("key": "k", "outputs": ["out"], "inputs": [{{"name": "in", "file": "{}"}}])",
                            upload(service, lines(secret, GENERATE(1, 10'000)))));
  const auto id = service.submit(job);
  const auto running = run_endless(service);
  service.finish(id);
  CHECK(service.http("POST", "/v1/jobs/remove?all=true").status == 409);
  CHECK(service.http("DELETE", job_path(running)).status == 409);
  const auto lingers = [&] { return execute({"grep", "-rqs", secret, service.state_dir()}).status == 0; };
  CHECK(lingers());

  CHECK(service.http("DELETE", job_path(id)).status == 200);
  eventually("no file holds the secret", std::not_fn(lingers));
  for (const char* rest : {"", "/stdout", "/outputs/out"}) CHECK(service.http("GET", job_path(id, rest)).status == 410);
  const auto replay = service.http("POST", "/v1/jobs", job);
  CHECK(replay.status == 200);
  CHECK(replay.object().at("removed") == true);
}

TEST_CASE("retention deletes old jobs, gives their space back, and keeps what has not ended", "[bounds]") {
  const Service service("[queue]\nretention = \"1s\"");
  const auto unfinished = run_endless(service);
  post(service, "/v1/pause");
  const auto before = size_of_tree(service.state_dir());
  const auto keyed = service.submit(shell_job("head -c 3000000 /dev/zero", R"("key": "k", "labels": {"a": "b"})"));
  for (int i = 0; i < 4; ++i) service.http("POST", "/v1/jobs/bulk", lines(shell_job("head -c 60000 /dev/zero"), 25));
  post(service, "/v1/resume");

  eventually("only the running job is left", [&] {
    const auto status = service.status();
    return status.at("finished_total") == 101 && status.at("succeeded") == 0;
  });
  eventually("the space is back", [&] { return size_of_tree(service.state_dir()) < before + 500'000; });
  CHECK(service.status().at("tenants").at(0).at("storage_bytes") == 0);
  CHECK(service.record(unfinished).at("state") == "running");
  CHECK(service.submit(quick_with(R"("key": "k")")) == keyed + 101);
}

TEST_CASE("an input is released when its last job succeeds, and kept for one that failed", "[bounds]") {
  const Service service;
  const auto stored = [&] { return service.status().at("tenants").at(0).at("storage_bytes"); };
  const auto input = fmt::format(R"("stdin_file": "{}")", upload(service, std::string(100'000, 'x'), "?once=true"));
  const auto id = service.submit(shell_job("test $CORDON_ATTEMPT = 2", input));
  service.finish(id);
  CHECK(stored() == 100'000);
  post(service, job_path(id, "/retry"));
  service.finish(id);
  CHECK(stored() == 0);
  CHECK(service.http("POST", "/v1/jobs", quick_with(input)).code() == "unknown_file");
}

}  // namespace cordon::test::api
