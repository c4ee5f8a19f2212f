#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

namespace cordon::test {
namespace {

constexpr std::string_view burn_cpu = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done";

double milliseconds_between(const json::value& from, const json::value& to) {
  return std::chrono::duration<double, std::milli>(parse_timestamp(to.as_string()) - parse_timestamp(from.as_string()))
      .count();
}

json::array attempts_of(const Service& service, std::int64_t id) {
  return service.http("GET", fmt::format("/v1/jobs/{}/attempts", id)).object().at("attempts").as_array();
}

}  // namespace

TEST_CASE("a job's record adds up the waits and the CPU time of its attempts", "[totals]") {
  const Service service;
  const auto id = service.submit(
      shell_job(fmt::format("{}; sleep 0.1; false", burn_cpu),
                fmt::format(R"("retries": 2, "backoff": "20ms", "at_most_once": {})", GENERATE(false, true))));
  const auto job = service.finish(id);
  double waited = 0;
  double cpu = 0;
  auto since = job.at("submitted_at");
  for (const auto& attempt : attempts_of(service, id)) {
    waited += milliseconds_between(since, attempt.at("started_at"));
    cpu += attempt.at("cpu_ms").as_double();
    since = attempt.at("finished_at");
  }
  REQUIRE(job.at("attempts") == 3);
  // The record's times are cut to the millisecond.
  CHECK(job.at("wait_ms").as_double() == Approx(waited).margin(4));
  CHECK(job.at("total_cpu_ms").as_double() == Approx(cpu));
  CHECK(cpu > job.at("cpu_ms").as_double());
  CHECK_THAT(service.cordon({"show", std::to_string(id)}).out, has("Total CPU"));

  // The time for which it lay failed is no wait.
  service.finish(service.submit(shell_job("sleep 0.2")));
  const auto retried_at = to_string(wall_now());
  service.http("POST", fmt::format("/v1/jobs/{}/retry", id));
  const auto again = service.finish(id);
  double most = job.at("wait_ms").as_double();
  since = retried_at;
  for (const auto& attempt : attempts_of(service, id)) {
    if (attempt.at("attempt").as_int64() <= 3) continue;
    most += milliseconds_between(std::exchange(since, attempt.at("finished_at")), attempt.at("started_at"));
  }
  CHECK(again.at("wait_ms").as_double() < most + 4);
}

TEST_CASE("a tenant with no cpu_budget has its CPU time counted, across restarts", "[totals]") {
  Service service;
  double cpu = 0;
  for (int count = 0; count < 2; ++count) {
    cpu += service.finish(service.submit(shell_job(burn_cpu))).at("cpu_ms").as_double();
    service.restart();
  }
  REQUIRE(cpu > 2);
  CHECK(service.status().at("tenants").at(0).at("cpu_used_ms").to_number<double>() == Approx(cpu).margin(1));
}

TEST_CASE("a tenant is not held to a submit_rate that has been raised", "[totals]") {
  Service service("[tenants.root]\nsubmit_rate = '1/1d'");
  service.submit(shell_job("true"));
  service.write_config("[tenants.root]\nsubmit_rate = '10/1s'");
  service.restart();
  CHECK(service.http("POST", "/v1/jobs", shell_job("true")).status == 201);
}

}  // namespace cordon::test
