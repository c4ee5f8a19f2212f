#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <atomic>
#include <thread>

#include "tests/support/service.hpp"

namespace cordon::test {

// Stands between the client and the supervisor. The first request that contains `marker` is carried out, but its
// connection is cut after so many bytes of the answer. `on_marker` is given that request first, and can hold it up.
class CuttingRelay {
 public:
  CuttingRelay(
      const Service& service, std::string marker, std::size_t passed,
      std::function<void(std::string_view)> on_marker = [](std::string_view) {})
      : service_(service), marker_(std::move(marker)), passed_(passed), on_marker_(std::move(on_marker)) {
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
      if (is_request && bytes.contains(marker_) && !has_cut_.exchange(true)) {
        allowed = passed_;
        on_marker_(bytes);
      }
      if (!is_request) allowed -= (bytes = bytes.substr(0, allowed)).size();
      ::send(is_request ? server.fd() : client, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (!is_request && allowed == 0) return;
    }
  }

  const Service& service_;
  std::string marker_;
  std::size_t passed_;
  std::function<void(std::string_view)> on_marker_;
  TempDir folder_;
  Fd listener_{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::atomic<bool> has_cut_ = false;
  std::jthread acceptor_;
};

}  // namespace cordon::test
