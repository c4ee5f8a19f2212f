#include <unistd.h>

#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

namespace cordon::test {

TEST_CASE("a test fails if its supervisor dies of anything but the test's own SIGKILL", "[lifecycle]") {
  const auto failures_after = [](const std::function<void(Service&)>& work) {
    int failures = 0;
    auto usual = std::exchange(Service::on_bad_exit, [&](const std::string&) { ++failures; });
    {
      Service service;
      CHECK_NOTHROW(work(service));
    }
    Service::on_bad_exit = std::move(usual);
    return failures;
  };
  const auto crash = [](Service& service) {
    ::kill(service.cordond().pid(), SIGKILL);
    eventually("the supervisor is gone", [&] { return !service.cordond().running(); });
  };
  CHECK(failures_after([](Service&) {}) == 0);
  CHECK(failures_after([](Service& service) { service.restart(SIGKILL); }) == 0);
  CHECK(failures_after(crash) == 1);
  CHECK(failures_after([&](Service& service) {
          crash(service);
          service.restart(SIGKILL);
        }) == 1);
}

}  // namespace cordon::test
