// Takes cordon-supervisor's place, and passes its connection to the test that listens at the state folder's "test".
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/message_socket.hpp"

int main() {
  using namespace cordon;
  Fd socket(::socket(AF_UNIX, SOCK_STREAM, 0));
  const sockaddr_un address{AF_UNIX, "test"};
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) return 1;
  MessageSocket test(std::move(socket), MessageSocket::Peer::trusted);
  std::vector<Fd> connection;
  connection.emplace_back(3);
  test.send(::getpid(), std::move(connection));
  ::pause();
}
