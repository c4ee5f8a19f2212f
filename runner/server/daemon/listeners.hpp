// The sockets that the supervisor listens on.
#pragma once

#include <filesystem>

#include "base/fd.hpp"
#include "runner/server/config/config.hpp"

namespace cordon {

// The socket that systemd passed, or else a new one at the path, which the destructor removes unless another cordond
// has taken the path since.
class ControlSocket {
 public:
  ControlSocket(std::filesystem::path wanted, const Config& config);
  // Takes the socket of an earlier program in this process.
  ControlSocket(std::filesystem::path path, Fd socket, Fd file)
      : path_(std::move(path)), socket_(std::move(socket)), created_(std::move(file)) {}
  ControlSocket(const ControlSocket&) = delete;
  ~ControlSocket();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Fd& listener() const { return socket_; }
  [[nodiscard]] const Fd& file() const { return created_; }

 private:
  void create(const Config& config);

  std::filesystem::path path_;
  Fd socket_;
  // The socket's file, if we made it. While it is open, no successor's file can get its inode number.
  Fd created_;
};

Fd listen_on(const TcpAddress& where);

}  // namespace cordon
