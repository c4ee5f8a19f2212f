// Requests that are sent again, and requests for a head alone.
#include "tests/e2e/api_support.hpp"

namespace cordon::test::api {
namespace {

// "1 created, 2 replayed"
std::string admissions(const Answer& answer) {
  INFO(answer);
  REQUIRE(answer.status == 200);
  const auto object = answer.object();
  std::string text;
  for (const auto& job : object.at("jobs").as_array()) {
    text +=
        fmt::format("{}{} {}", text.empty() ? "" : ", ", job.at("id").as_int64(), text_at(job.as_object(), "status"));
  }
  return text;
}

}  // namespace

TEST_CASE("a bulk request that is sent again under its key doubles no job", "[api]") {
  const std::string header = GENERATE("Idempotency-Key: k", "Cordon-Request-Id: k");
  Service service("[tenants.default]\nmax_queued = 2");
  const auto send = [&](const std::string& body, std::string_view query = "") {
    return service.http("POST", fmt::format("/v1/jobs/bulk{}", query), body, {header});
  };
  post(service, "/v1/pause");
  const auto body = lines(quick, 3) + quick_with(R"("key": "own")");
  CHECK(admissions(send(body)) == "1 created, 2 created");
  CHECK(admissions(send(body)) == "1 replayed, 2 replayed");

  service.restart(SIGKILL);
  post(service, "/v1/resume");
  service.finish(1);
  service.finish(2);
  CHECK(admissions(send("\n" + body + "\r\n")) == "1 replayed, 2 replayed, 3 created, 4 created");
  service.finish(3);
  service.http("DELETE", job_path(3));
  CHECK(admissions(send(body)) == "1 replayed, 2 replayed, 3 replayed, 4 replayed");

  service.http("PUT", "/v1/batches/b");
  CHECK(send(body, "?batch=b").code() == "key_reused");
  for (const auto& other :
       {lines(quick, 3), body + '\n' + lines(quick, 1), lines(quick, 3) + quick_with(R"("key": "b")"),
        lines(endless, 1), quick_with(R"("key": "new")")}) {
    CHECK(send(other).code() == "key_reused");
  }
  CHECK(service.http("GET", job_path(5)).status == 404);
  CHECK(admissions(service.http("POST", "/v1/jobs/bulk", quick, {header, "Cordon-Tenant: other"})) == "5 created");
}

TEST_CASE("a bulk request's key is remembered when each of its jobs has a key too", "[api]") {
  const Service service;
  const Args header{"Idempotency-Key: k"};
  CHECK(admissions(service.http("POST", "/v1/jobs/bulk", quick_with(R"("key": "a")"), header)) == "1 created");
  CHECK(service.http("POST", "/v1/jobs/bulk", quick_with(R"("key": "b")"), header).code() == "key_reused");
}

TEST_CASE("a key in quotes is read as a structured field's string", "[api]") {
  const Service service;
  const auto id = service.submit(quick, {R"(Idempotency-Key: "a\"b\\c")"});
  CHECK(service.record(id).at("key") == R"(a"b\c)");
  CHECK(service.submit(quick, {R"(Idempotency-Key: a"b\c)"}) == id);
  for (const std::string bad : {R"("a"b")", R"("a\n")", R"("a\")", R"("")"}) {
    const auto answer = service.http("POST", "/v1/jobs", quick, {"Idempotency-Key: " + bad});
    CHECK(answer.status == 400);
    CHECK_THAT(answer.body, has("Idempotency-Key: "));
  }
}

TEST_CASE("HEAD gives no body and follows no job, and its connection can be used again", "[api]") {
  const Service service("shutdown_timeout = \"1ms\"");
  const auto large = service.submit(shell_job("head -c 200000 /dev/zero >out", R"("outputs": ["out"])"));
  service.finish(large);
  const auto running = run_endless(service);
  const HttpConnection connection(service.socket());
  connection.send(http_request("HEAD", job_path(large, "/outputs/out")) +
                  http_request("HEAD", job_path(running, "/stdout?follow=true")) + http_request("HEAD", "/v1/pause") +
                  http_request("POST", "/v1/status", "", {"Connection: close"}));
  std::string answers = read_all(connection.fd(), "the answers");
  CHECK_THAT(answers, has("Content-Length: 200000\r\n\r\nHTTP/1.1 200 "));
  CHECK_THAT(answers, has("chunked\r\n\r\nHTTP/1.1 405 "));
  CHECK_THAT(
      answers,
      has("\r\n\r\nHTTP/1.1 405 Method Not Allowed\r\nContent-Type: application/problem+json\r\nAllow: GET, HEAD\r\n"));
}

}  // namespace cordon::test::api
