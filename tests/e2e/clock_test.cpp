// Steps of the supervisor's wall clock, made with libfaketime. Its monotonic clock is left alone.
#include <glob.h>

#include "tests/support/catch.hpp"
#include "tests/support/faulty_disk.hpp"
#include "tests/support/service.hpp"

namespace cordon::test {
namespace {

std::filesystem::path faketime_library() {
  glob_t found{};
  const int result = ::glob("/usr/lib/*/faketime/libfaketimeMT.so.1", 0, nullptr, &found);
  const std::filesystem::path path = result == 0 ? found.gl_pathv[0] : "libfaketime";
  ::globfree(&found);
  return path;
}

class SteppedService {
 public:
  explicit SteppedService(std::string config = {})
      : service(ServiceOptions{
            .config = std::move(config),
            // The supervisor can read the offset only there.
            .state_dir = folder_.path(),
            .environment = preloading(faketime_library(),
                                      {"FAKETIME_TIMESTAMP_FILE=" + folder_.write("offset", "+0").string(),
                                       "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1"})}) {}

  // Sets the clock that far from the true time.
  void set_clock(std::chrono::days offset) const {
    std::filesystem::rename(folder_.write("next", fmt::format("{:+}d", offset.count())), folder_ / "offset");
  }

  // Runs a job, which shows that the supervisor has seen the clock and made a plan since.
  void check_clock(std::chrono::days offset) const {
    const auto job = service.finish(service.submit(shell_job("true"), {"Cordon-Tenant: witness"}));
    const auto lead = parse_timestamp(job.at("finished_at").as_string()) - wall_now();
    REQUIRE(std::chrono::round<std::chrono::days>(lead) == offset);
  }

  void step(std::chrono::days offset) const {
    set_clock(offset);
    check_clock(offset);
  }

  void cancel(std::int64_t id) const { service.http("POST", fmt::format("/v1/jobs/{}/cancel", id)); }

 private:
  TempDir folder_;

 public:
  Service service;
};

constexpr std::chrono::days month(30);
const Args as_limited{"Cordon-Tenant: limited"};

std::string deadline_in(Duration time) { return fmt::format(R"("deadline": "{}")", to_string(wall_now() + time)); }

}  // namespace

TEST_CASE("a step of the clock does not block a tenant that has a submit_rate", "[clock]") {
  const SteppedService stepped("[tenants.limited]\nsubmit_rate = '2/200ms'");
  stepped.service.submit(shell_job("true"), as_limited);
  stepped.step(-month);
  eventually("a job is accepted",
             [&] { return stepped.service.http("POST", "/v1/jobs", shell_job("true"), as_limited).status == 201; });
}

TEST_CASE("a step of the clock neither ends nor stretches the period of a quota", "[clock]") {
  const std::string quota = GENERATE("submit_rate = '1/1h'", "cpu_budget = '1ms/1h'");
  SteppedService stepped("[tenants.limited]\n" + quota);
  Service& service = stepped.service;
  service.finish(service.submit(shell_job("i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"), as_limited));
  const auto check_refused = [&] {
    const auto answer = service.http("POST", "/v1/jobs", shell_job("true"), as_limited);
    REQUIRE(answer.status == 429);
    const auto wait = answer.object().at("retry_after_ms").as_int64() * 1ms;
    CHECK((wait > 50min && wait <= 1h));
  };
  for (const auto offset : {month, -month}) {
    stepped.step(offset);
    check_refused();
    service.restart(SIGKILL);
    check_refused();
  }
}

TEST_CASE("a step of the clock neither cuts nor stretches a delay or a back-off, even after a restart", "[clock]") {
  const auto offset = GENERATE(1, -1) * month;
  SteppedService stepped;
  Service& service = stepped.service;
  const auto failing = [&](std::string_view backoff) {
    const auto id = service.submit(shell_job("false", fmt::format(R"("retries": 1, "backoff": "{}")", backoff)));
    eventually("the first attempt has ended", [&] { return !service.record(id).at("total_cpu_ms").is_null(); });
    return id;
  };
  const auto parent = service.submit(shell_job("true", R"("delay": "1h")"));
  const auto long_child = service.submit(shell_job("true", fmt::format(R"("delay": "1h", "after_any": {})", parent)));
  const auto long_backoff = failing("1h");
  const auto short_child = service.submit(shell_job("true", fmt::format(R"("delay": "1s", "after_any": {})", parent)));
  const auto short_backoff = failing("1s");

  stepped.set_clock(offset);
  if (GENERATE(false, true)) service.restart();
  stepped.cancel(parent);
  for (const auto id : {short_child, short_backoff}) {
    const auto waited = service.finish(id).at("wait_ms").as_double() * 1ms;
    CHECK((waited > 990ms && waited < 1h));
  }
  stepped.check_clock(offset);
  CHECK(service.record(long_child).at("attempts") == 0);
  CHECK(service.record(long_backoff).at("attempts") == 1);
}

TEST_CASE("a clock that is set back while the supervisor is down does not stretch a delay", "[clock]") {
  SteppedService stepped;
  const auto id = stepped.service.submit(shell_job("true", R"("delay": "1s")"));
  stepped.service.stop(SIGKILL);
  stepped.set_clock(-month);
  stepped.service.start();
  CHECK(stepped.service.finish(id).at("state") == "succeeded");
}

TEST_CASE("a step of the clock does not expire a deadline that was given as a duration", "[clock]") {
  SteppedService stepped;
  Service& service = stepped.service;
  const auto parent = service.submit(shell_job("true", R"("delay": "1d")"));
  const auto child = service.submit(shell_job("true", fmt::format(R"("deadline": "1h", "after_any": {})", parent)));
  service.http("POST", "/v1/pause");
  const auto retried =
      service.submit(shell_job("[ $CORDON_ATTEMPT = 2 ]", R"("deadline": "1h", "retries": 1, "backoff": "1ms")"));
  stepped.set_clock(month);
  service.http("POST", "/v1/resume");
  stepped.cancel(parent);
  CHECK(service.finish(child).at("state") == "succeeded");
  CHECK(service.finish(retried).at("state") == "succeeded");
  stepped.check_clock(month);
}

TEST_CASE("a deadline that was given as a time passes when the clock is set past it", "[clock]") {
  const SteppedService stepped;
  const Service& service = stepped.service;
  const auto queued = service.submit(shell_job("true", R"("delay": "1h", )" + deadline_in(24h)));
  const auto running = service.submit(shell_job("sleep 1000", R"("timeout": "1h", )" + deadline_in(24h)));
  service.await_state(running, "running");
  stepped.set_clock(month);
  CHECK(service.finish(queued).at("reason") == "deadline");
  CHECK(service.finish(running).at("reason") == "deadline");
}

TEST_CASE("a deadline that was given as a time recedes when the clock is set back", "[clock]") {
  const SteppedService stepped;
  const Service& service = stepped.service;
  const auto id = service.submit(shell_job("true", R"("delay": "3100ms", )" + deadline_in(3s)));
  stepped.set_clock(-month);
  CHECK(service.finish(id).at("state") == "succeeded");
}

TEST_CASE("a step of the clock deletes no job and no upload early", "[clock]") {
  SteppedService stepped;
  Service& service = stepped.service;
  const auto keyed = shell_job("true", R"("key": "once")");
  const auto id = service.submit(keyed);
  service.finish(id);
  const auto upload = service.http("POST", "/v1/files", "held").object().at("file");
  stepped.step(month);
  // A supervisor begins with a round of retention.
  service.restart();
  stepped.check_clock(month);
  CHECK(service.submit(keyed) == id);
  CHECK(service.http("POST", "/v1/jobs", shell_job("cat", R"("stdin_file": )" + json::serialize(upload))).status ==
        201);
}

TEST_CASE("a step of the clock does not keep a job past its retention", "[clock]") {
  const SteppedService stepped("[queue]\nretention = '2s'");
  const auto id = stepped.service.submit(shell_job("true"));
  stepped.service.finish(id);
  stepped.set_clock(-month);
  eventually("the job is deleted",
             [&] { return stepped.service.http("GET", fmt::format("/v1/jobs/{}", id)).status == 404; });
}

}  // namespace cordon::test
