#include "tests/e2e/cli_support.hpp"
#include "tests/support/cutting_relay.hpp"

namespace cordon::test {
namespace {

Ran run_with_cut(const Service& service, const std::string& marker, std::size_t passed, const std::string& script) {
  const CuttingRelay relay(service, marker, passed);
  auto ran = run_script(service, fmt::format("CORDON_SOCKET={}; {}", relay.socket(), script));
  INFO(ran);
  CHECK(relay.has_cut());
  CHECK(ran.status == 0);
  return ran;
}

}  // namespace

TEST_CASE("a job whose acknowledgement was lost is not doubled", "[cli]") {
  const Service service;
  CHECK(run_with_cut(service, "POST /v1/jobs ", 0, "cordon submit true").out == "1\n");
  CHECK(jobs_listed(service) == 1);
  const auto batch = run_with_cut(service, "/bulk?batch=", 0, "cordon batch --keep-order --array 1-20 -- echo");
  CHECK(batch.out == script_output(service, "seq 20"));
  CHECK(jobs_listed(service) == 21);
  // Before the answer, inside its first frame, and after that frame.
  for (const std::size_t passed : {0, 200, 900}) {
    CHECK(run_with_cut(service, "stream=true", passed, "cordon run -- echo once").out == "once\n");
  }
  CHECK(jobs_listed(service) == 24);
}

TEST_CASE("output that is cut off goes on where it stopped", "[cli]") {
  const Service service;
  const auto expected = script_output(service, "seq 100000");
  const auto through_cut = [&](const std::string& marker, const std::string& script) {
    return run_with_cut(service, marker, 200'000, script).out == expected;
  };
  CHECK(through_cut("stream=true", "cordon run -- seq 100000"));
  CHECK(through_cut("/stdout", "cordon logs 1"));
  CHECK(through_cut("/stdout", "cordon batch --array 100000 -- seq"));
  CHECK(through_cut("/outputs/", "cordon run --output f -- sh -c 'seq 100000 >f' && cat f"));
}

}  // namespace cordon::test
