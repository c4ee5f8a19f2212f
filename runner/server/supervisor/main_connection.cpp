#include "runner/server/supervisor/main_connection.hpp"

#include <boost/asio/use_awaitable.hpp>

namespace cordon {

void MainConnection::send(const control::ToMain& message) { socket_.send(message); }

std::optional<control::ToSupervisor> MainConnection::next() { return socket_.next<control::ToSupervisor>(); }

Task<control::ToSupervisor> MainConnection::receive() {
  for (;;) {
    if (auto message = next()) co_return std::move(*message);
    co_await readable_.async_wait(asio::posix::stream_descriptor::wait_read, asio::use_awaitable);
    // As a crash, so that the next start knows that the workers' last reports were lost.
    if (!socket_.receive()) std::_Exit(EXIT_FAILURE);
  }
}

}  // namespace cordon
