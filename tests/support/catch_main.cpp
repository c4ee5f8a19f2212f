#include <csignal>

#define CATCH_CONFIG_RUNNER
#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  cordon::test::Service::on_bad_exit = [](const std::string& message) { FAIL_CHECK(message); };
  return Catch::Session().run(argc, argv);
}
