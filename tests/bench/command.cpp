#include "tests/bench/command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/bench/measure.hpp"
#include "tests/support/temp_dir.hpp"

namespace cordon::bench {
namespace {

std::vector<char*> pointers_to(Args& words) {
  std::vector<char*> pointers;
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Args operator+(Args first, const Args& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Running::Running(const Command& command)
    : name_(command.words.front()), errors_(checked(::memfd_create("stderr", MFD_CLOEXEC), "memfd_create")) {
  auto words = command.words;
  auto environment = command.environment +
                     Args{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + command.directory.string(), "TMPDIR=/tmp"};
  if (command.with_lang) environment.emplace_back("LANG=C.UTF-8");
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addchdir_np(&actions, command.directory.c_str());
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, command.output.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                     0644);
  ::posix_spawn_file_actions_adddup2(&actions, errors_.get(), STDERR_FILENO);
  const int failure = ::posix_spawn(&pid_, name_.c_str(), &actions, nullptr, pointers_to(words).data(),
                                    pointers_to(environment).data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw_errno("cannot run " + name_, failure);
}

Running::~Running() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Running::finish() {
  int status = 0;
  checked(::waitpid(std::exchange(pid_, 0), &status, 0), "waitpid");
  const auto errors = status == 0 ? "" : read_file(fmt::format("/proc/self/fd/{}", errors_.get()));
  require(status == 0, "{} failed: {}", name_, errors.substr(0, 2000));
}

double seconds_for(const Command& command) {
  return seconds_for([&] { Running(command).finish(); });
}

Cost cost_of(Command command) {
  const test::TempDir folder;
  command.words = Args{"/usr/bin/time", "--format=%M", "--output", folder / "kibibytes"} + command.words;
  const double seconds = seconds_for(command);
  return {seconds, std::stod(read_file(folder / "kibibytes")) * 1024};
}

void sync_disk(const std::filesystem::path& folder) {
  checked(::syncfs(open_file(folder, O_RDONLY | O_DIRECTORY).get()), "syncfs");
}

}  // namespace cordon::bench
