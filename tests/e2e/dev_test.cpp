#include <fcntl.h>

#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

using namespace cordon;
using namespace cordon::test;

TEST_CASE("./dev waits for each lock that another apt can hold", "[tools][devtools]") {
  const auto [action, lock] = GENERATE(table<std::string, std::string>(
      {{"update", "lists/lock"}, {"install", "dpkg/lock-frontend"}, {"install", "cache/archives/lock"}}));
  // An apt with no sources and no packages, whose files are all in this folder.
  const TempDir root;
  for (const auto* folder : {"etc/apt.conf.d", "lists/partial", "dpkg", "cache/archives/partial"}) {
    std::filesystem::create_directories(root / folder);
  }
  root.write("dpkg/status", "");
  const auto config = root.write("apt.conf", fmt::format(R"(Dir::Etc "{0}/etc"; Dir::Cache "{0}/cache";
      Dir::Log "{0}"; Dir::State "{0}"; Dir::State::status "{0}/dpkg/status";)",
                                                         root.path().native()));

  Fd held = open_file(root.write(lock, ""), O_RDWR);
  struct flock whole{.l_type = F_WRLCK};
  checked(::fcntl(held.get(), F_OFD_SETLK, &whole), "fcntl");
  Process dev({"bash", "-ec", "source cmake/dev/common.sh; apt_get " + action},
              {.directory = source(""), .environment = {"APT_CONFIG=" + config.string()}});
  eventually("it waits or ends", [&] { return dev.err().contains("Waiting") || !dev.running(); });
  CHECK(dev.running());
  held.reset();
  const auto ran = dev.wait();
  INFO(ran);
  CHECK(ran.status == 0);
}
