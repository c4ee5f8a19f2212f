// The supervisor's socket to the main process.
#pragma once

#include <boost/asio/posix/stream_descriptor.hpp>

#include "base/message_socket.hpp"
#include "runner/server/control/messages.hpp"
#include "runner/server/supervisor/async.hpp"

namespace cordon {

class MainConnection {
 public:
  MainConnection(Loop& loop, MessageSocket socket) : socket_(std::move(socket)), readable_(loop, socket_.get()) {}
  ~MainConnection() { readable_.release(); }

  void send(const control::ToMain& message);
  // Exits if the main process has gone.
  Task<control::ToSupervisor> receive();
  Fd take_descriptor() { return socket_.take_descriptor(); }

 private:
  std::optional<control::ToSupervisor> next();

  MessageSocket socket_;
  asio::posix::stream_descriptor readable_;
};

}  // namespace cordon
