#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <atomic>
#include <thread>

#include "tests/e2e/cli_support.hpp"

namespace cordon::test {
namespace {

// Stands between the client and the supervisor. The first request that contains `marker` is carried out, but its
// connection is cut after so many bytes of the answer.
class CuttingRelay {
 public:
  CuttingRelay(const Service& service, std::string marker, std::size_t passed)
      : service_(service), marker_(std::move(marker)), passed_(passed) {
    sockaddr_un address{.sun_family = AF_UNIX};
    socket().copy(address.sun_path, sizeof address.sun_path - 1);
    checked(::bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "bind");
    checked(::listen(listener_.get(), 16), "listen");
    acceptor_ = std::jthread([this] {
      std::vector<std::jthread> relays;
      while (Fd client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        relays.emplace_back([this, own = std::move(client)] { relay(own.get()); });
      }
    });
  }
  ~CuttingRelay() { ::shutdown(listener_.get(), SHUT_RDWR); }

  [[nodiscard]] std::string socket() const { return folder_ / "relay"; }
  [[nodiscard]] bool has_cut() const { return has_cut_; }

 private:
  void relay(int client) {
    const HttpConnection server(service_.socket());
    std::array<pollfd, 2> ends{{{client, POLLIN, 0}, {server.fd(), POLLIN, 0}}};
    std::array<char, 16384> buffer;
    for (std::size_t allowed = SIZE_MAX; ::poll(ends.data(), ends.size(), -1) > 0;) {
      const bool is_request = ends[0].revents != 0;
      const auto count = ::recv(is_request ? client : server.fd(), buffer.data(), buffer.size(), 0);
      if (count <= 0) return;
      std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
      if (is_request && bytes.contains(marker_) && !has_cut_.exchange(true)) allowed = passed_;
      if (!is_request) allowed -= (bytes = bytes.substr(0, allowed)).size();
      ::send(is_request ? server.fd() : client, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (!is_request && allowed == 0) return;
    }
  }

  const Service& service_;
  std::string marker_;
  std::size_t passed_;
  TempDir folder_;
  Fd listener_{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::atomic<bool> has_cut_ = false;
  std::jthread acceptor_;
};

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
