#include "runner/server/daemon/programs.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/message_socket.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "sandbox/host/host.hpp"

namespace cordon {
namespace {

constexpr int child_socket = 3;
constexpr Duration longest_check = 10s;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Above the descriptors that a child is given, which would replace it before it is executed.
Fd open_program(const std::filesystem::path& path) {
  const Fd program(::open(path.c_str(), O_PATH | O_CLOEXEC));
  return Fd(::fcntl(program.get(), F_DUPFD_CLOEXEC, child_socket + 1));
}

struct Spawn {
  std::string file;
  std::vector<std::string> arguments;
  char** environment = nullptr;
  int socket = -1;
  int socket_becomes = child_socket;
  int folder = -1;
};

pid_t spawn(Spawn child) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (child.folder >= 0) ::posix_spawn_file_actions_addfchdir_np(&actions, child.folder);
  ::posix_spawn_file_actions_adddup2(&actions, child.socket, child.socket_becomes);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

  posix_spawnattr_t attributes;
  sigset_t signals;
  ::posix_spawnattr_init(&attributes);
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  // Without a terminal, a child neither gets its Ctrl-C nor can type into it.
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);

  pid_t pid = 0;
  const auto words = pointers_to(child.arguments);
  const int failure = ::posix_spawn(&pid, child.file.c_str(), &actions, &attributes, words.data(), child.environment);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure == 0) return pid;
  throw error(Code::internal, "cannot start {}: {}", child.arguments[0], sandbox::explain_spawn_failure(failure));
}

}  // namespace

Programs::Programs()
    : main_path_(std::filesystem::read_symlink("/proc/self/exe")),
      supervisor_path_(install_prefix() / CORDON_LIBEXEC / "cordon-supervisor"),
      worker_path_(install_prefix() / CORDON_LIBEXEC / "cordon-worker"),
      stamp_(stamp_on_disk()),
      supervisor_(open_program(supervisor_path_)),
      worker_(open_program(worker_path_)) {}

std::string Programs::stamp_on_disk() const {
  std::string stamp;
  for (const auto& path : {main_path_, supervisor_path_, worker_path_}) {
    struct stat status{};
    ::stat(path.c_str(), &status);
    stamp += fmt::format("{} {} {} {}\n", status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return stamp;
}

pid_t Programs::spawn_supervisor(const Fd& socket, const Fd& state_folder) const {
  return spawn({path_of(supervisor_), {supervisor_path_}, environ, socket.get(), child_socket, state_folder.get()});
}

pid_t Programs::spawn_worker(const Fd& socket, const Fd& state_folder) const {
  std::array<char*, 1> no_variables{};
  return spawn({path_of(worker_), {worker_path_}, no_variables.data(), socket.get(), child_socket, state_folder.get()});
}

void Programs::try_installed_main(std::vector<std::string> arguments) const {
  auto [ours, theirs] = make_socket_pair();
  arguments.at(0) = main_path_;
  const pid_t pid = spawn({main_path_, std::move(arguments), environ, theirs.get(), STDERR_FILENO});
  theirs.reset();
  // The main process does nothing else meanwhile, so it must not wait for a file system that hangs.
  pollfd ended{ours.get(), POLLRDHUP, 0};
  if (::poll(&ended, 1, longest_check / 1ms) != 1) {
    ::kill(pid, SIGKILL);
    throw error(Code::invalid, "{} cannot take over: its check took over {}", main_path_.string(),
                to_string(longest_check));
  }
  const auto said = read_all(ours.get(), "cordond's check");
  int status = 0;
  checked(::waitpid(pid, &status, 0), "cannot wait for cordond's check");
  if (status == 0) return;
  const auto cause = said.empty() ? describe_exit(status) : said.substr(0, said.find_last_not_of('\n') + 1);
  throw error(Code::invalid, "{} cannot take over: {}", main_path_.string(), printable(cause));
}

void Programs::execute_installed_main(std::vector<std::string> arguments) const {
  ::execv(main_path_.c_str(), pointers_to(arguments).data());
  throw_errno("cannot execute " + main_path_.string());
}

std::string describe_exit(int status) {
  return WIFSIGNALED(status) ? fmt::format("it was ended by signal {}", WTERMSIG(status))
                             : fmt::format("it exited with {}", WEXITSTATUS(status));
}

}  // namespace cordon
