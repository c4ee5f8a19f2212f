// `probe MODE [NUMBER...]` misbehaves in one way. It is meant to run in a sandbox, and refuses to run elsewhere.
#include <alloca.h>
#include <arpa/inet.h>
#include <fcntl.h>
#include <mqueue.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/ptrace.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

using Numbers = std::array<long, 4>;

constexpr key_t ipc_key = 0xc0d0;
constexpr long mebibyte = 1 << 20;
constexpr std::array writable_folders{"/job", "/tmp", "/dev/shm", "/home/job"};

[[noreturn]] void sleep_for_ever() {
  while (true) ::pause();
}

void must(bool done, const char* what) {
  if (done) return;
  std::perror(what);
  std::exit(1);
}

void take_memory(long mebibytes) {
  const auto size = static_cast<std::size_t>(mebibytes * mebibyte);
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  must(memory != MAP_FAILED, "mmap");
  std::memset(memory, 1, size);
}

int socket_on_port(int (*action)(int, const sockaddr*, socklen_t)) {
  const sockaddr_in address{AF_INET, htons(8642), {htonl(INADDR_LOOPBACK)}};
  const int fd = ::socket(AF_INET, SOCK_STREAM, 0);
  return action(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? fd : -1;
}

int take_abstract_name() {
  const sockaddr_un address{AF_UNIX, "\0cordon-probe"};
  return ::bind(::socket(AF_UNIX, SOCK_STREAM, 0), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

// Each bit leaves one kind of trace, which search() looks for. With the second number, it stays alive.
void litter(const Numbers& numbers) {
  const auto chosen = [&](int bit) { return (numbers[0] >> bit & 1) != 0; };
  if (chosen(0)) must(::shmget(ipc_key, 4096, IPC_CREAT | 0666) >= 0, "shmget");
  if (chosen(1)) must(::semget(ipc_key, 1, IPC_CREAT | 0666) >= 0, "semget");
  if (chosen(2)) must(::msgget(ipc_key, IPC_CREAT | 0666) >= 0, "msgget");
  if (chosen(3)) must(::mq_open("/litter", O_CREAT | O_RDWR, 0666, nullptr) >= 0, "mq_open");
  if (chosen(4)) {
    // The side that closes first keeps the port in TIME_WAIT.
    const int server = socket_on_port(::bind);
    must(::listen(server, 1) == 0 && take_abstract_name() == 0, "listen");
    const int client = socket_on_port(::connect);
    must(::close(::accept(server, nullptr, nullptr)) == 0 && ::close(client) == 0, "accept");
  }
  for (const char* folder : writable_folders) {
    struct stat before{};
    must(::chdir(folder) == 0 && ::stat(".", &before) == 0, folder);
    if (chosen(5)) must(::creat("litter", 0666) >= 0, "creat");
    if (chosen(6)) ::chmod(".", 0707);
    // A default ACL that gives everyone everything.
    constexpr std::array<unsigned, 7> acl{2, 0x70001, ~0U, 0x70004, ~0U, 0x70020, ~0U};
    if (chosen(7)) ::setxattr(".", "system.posix_acl_default", acl.data(), sizeof acl, 0);
    ::utimensat(AT_FDCWD, ".", std::array{before.st_atim, before.st_mtim}.data(), 0);
  }
  std::puts("littered");
  if (numbers[1] != 0) sleep_for_ever();
}

void search(const Numbers& /*numbers*/) {
  const auto report = [](bool found, const char* what) {
    if (found) std::printf("found %s\n", what);
  };
  report(::shmget(ipc_key, 0, 0) >= 0, "shared memory");
  report(::semget(ipc_key, 0, 0) >= 0, "a semaphore");
  report(::msgget(ipc_key, 0) >= 0, "a message queue");
  report(::mq_open("/litter", O_RDONLY) >= 0, "a POSIX queue");
  report(socket_on_port(::bind) < 0, "a port in use");
  report(take_abstract_name() < 0, "an abstract socket");
  for (const char* folder : writable_folders) {
    struct stat status{};
    must(::chdir(folder) == 0 && ::stat(".", &status) == 0, folder);
    report(::access("litter", F_OK) == 0, "a file");
    report((status.st_mode & 0777) == 0707, "a mode");
    report(::getxattr(".", "system.posix_acl_default", nullptr, 0) > 0, "an ACL");
  }
  report(::kill(1, 0) == 0, "that it may signal PID 1");
  for (pid_t pid = 2; pid < 5000; ++pid) report(pid != ::getpid() && ::getpgid(pid) >= 0, "a process");
  std::puts("searched");
}

// Asks its parent to trace it, and stops. With a number, an orphan does so, whose parent is PID 1.
void trace_me(const Numbers& as_orphan) {
  std::array<int, 2> traced{};
  must(::pipe(traced.data()) == 0, "pipe");
  if (as_orphan[0] != 0) {
    char byte = 0;
    if (::fork() != 0) return must(::read(traced[0], &byte, 1) == 1, "read");
    if (::fork() != 0) return;
    while (::getppid() != 1) ::usleep(1000);
  }
  must(::ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && ::write(traced[1], "x", 1) == 1, "ptrace");
  std::raise(SIGUSR1);
  sleep_for_ever();
}

// Two processes each ask, with that request, to trace the exit of a child of their own.
void trace_exits(const Numbers& request) {
  for (int tracer = 0; tracer < 2; ++tracer) {
    const pid_t child = ::fork();
    if (child == 0) sleep_for_ever();
    if (request[0] != PTRACE_SEIZE)
      must(::ptrace(PTRACE_ATTACH, child, 0, 0) == 0 && ::wait(nullptr) == child, "attach");
    const long result = ::ptrace(static_cast<__ptrace_request>(request[0]), child, 0, PTRACE_O_TRACEEXIT);
    std::puts(result < 0 ? ::strerrorname_np(errno) : "done");
    if (tracer > 0) return;
    if (const pid_t second = ::fork(); second != 0) return must(::waitpid(second, nullptr, 0) == second, "waitpid");
  }
}

struct Mode {
  std::string_view name;
  void (*act)(const Numbers& numbers);
};

constexpr auto modes = std::to_array<Mode>({
    {"litter", litter},
    {"search", search},
    {"trace-me", trace_me},
    {"trace-exits", trace_exits},
    {"use-stack",
     [](const Numbers& mebibytes) {
       const auto size = mebibytes[0] * mebibyte;
       volatile char* bytes = static_cast<char*>(alloca(static_cast<std::size_t>(size)));
       for (auto at = size - 1; at >= 0; at -= 1024) bytes[at] = 1;
     }},
    {"sleep", [](const Numbers&) { sleep_for_ever(); }},
    {"abort", [](const Numbers&) { std::abort(); }},
    {"stop", [](const Numbers&) { std::raise(SIGSTOP); }},
    {"spin",
     [](const Numbers& processes) {
       for (long made = 1; made < processes[0] && ::fork() > 0;) ++made;
       while (true) ::getppid();
     }},
    {"ignore-term",
     [](const Numbers&) {
       std::signal(SIGTERM, SIG_IGN);
       std::puts("ignoring");
       sleep_for_ever();
     }},
    {"daemonise",
     [](const Numbers&) {
       if (::fork() == 0 && ::setsid() >= 0 && ::fork() == 0) sleep_for_ever();
     }},
    {"fork",
     [](const Numbers&) {
       const pid_t first = ::getpid();
       while (::fork() >= 0 || ::getpid() != first) ::usleep(1000);
       must(false, "fork");
     }},
    // Processes, and mebibytes for each. The first process takes none, and would exit with 0.
    {"memory",
     [](const Numbers& numbers) {
       for (long made = 0; made < numbers[0]; ++made) {
         if (::fork() != 0) continue;
         take_memory(numbers[1]);
         must(::write(STDOUT_FILENO, ".", 1) == 1, "write");
         break;
       }
       sleep_for_ever();
     }},
    {"touch-memory", [](const Numbers& mebibytes) { take_memory(mebibytes[0]); }},
    // With a number, the file has no name, and so is gone when the probe is.
    {"fill-disk",
     [](const Numbers& nameless) {
       const int file = nameless[0] != 0 ? ::open("/tmp", O_TMPFILE | O_WRONLY, 0600) : ::creat("/tmp/full", 0600);
       static std::array<char, 65536> block;
       while (true) must(::write(file, block.data(), block.size()) > 0, "write");
     }},
    {"fill-inodes",
     [](const Numbers&) {
       while (true) must(::mkdir("deeper", 0700) == 0 && ::chdir("deeper") == 0, "mkdir");
     }},
    {"flood",
     [](const Numbers& stream) {
       static std::array<char, 4096> block;
       while (true) must(::write(static_cast<int>(stream[0]), block.data(), block.size()) > 0, "write");
     }},
    // Output, and then a wait for more in the kernel: with splice, or with a number sendfile.
    {"hold-pipe",
     [](const Numbers& with_sendfile) {
       std::array<int, 2> ends{};
       must(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0 && ::write(ends[0], "x", 1) == 1, "socketpair");
       while (with_sendfile[0] != 0 ? ::sendfile(STDOUT_FILENO, ends[1], nullptr, 1) > 0
                                    : ::splice(ends[1], nullptr, STDOUT_FILENO, nullptr, 1, 0) > 0) {
       }
       sleep_for_ever();
     }},
    {"syscall",
     [](const Numbers& call) {
       std::puts(::syscall(call[0], call[1], call[2], call[3], 0L, 0L, 0L) < 0 ? ::strerrorname_np(errno) : "done");
     }},
#if defined(__x86_64__)
    {"int80", [](const Numbers&) { asm volatile("mov $20, %%eax; int $0x80"
                                                :
                                                :
                                                : "eax"); }},
#endif
});

}  // namespace

int main(int count, char** words) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  Numbers numbers{};
  for (int i = 2; i < count && i < 6; ++i) numbers.at(i - 2) = std::strtol(words[i], nullptr, 0);
  for (const auto& mode : modes) {
    if (count < 2 || mode.name != words[1] || std::getenv("CORDON_JOB_ID") == nullptr) continue;
    mode.act(numbers);
    return 0;
  }
  std::fputs("usage, as a job: probe MODE [NUMBER...]\n", stderr);
  return 64;
}
