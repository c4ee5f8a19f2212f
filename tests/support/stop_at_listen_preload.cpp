// A library for LD_PRELOAD that stops a program between bind() and listen(), until it gets SIGCONT.
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

extern "C" int listen(int socket, int backlog) {
  std::raise(SIGSTOP);
  return static_cast<int>(::syscall(SYS_listen, socket, backlog));
}
