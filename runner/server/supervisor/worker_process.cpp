#include "runner/server/supervisor/worker_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/optional.hpp>
#include <boost/type_traits/decay.hpp>
#include <boost/type_traits/is_convertible.hpp>
// Boost 1.81 uses the three headers above without including them.
#include <boost/process/v2/process.hpp>

#include "base/fd.hpp"
#include "base/version.hpp"
#include "runner/server/supervisor/log.hpp"

namespace cordon {
namespace {

constexpr Duration first_restart_delay = 20ms;
constexpr Duration longest_restart_delay = 10s;
constexpr int longest_silence_seconds = 20;

// A launcher for Boost.Process, which has none that uses posix_spawn.
class SpawnLauncher {
 public:
  SpawnLauncher(const Fd& socket, const Fd& reports) {
    ::posix_spawn_file_actions_init(&actions_);
    ::posix_spawn_file_actions_adddup2(&actions_, socket.get(), wire::worker_socket);
    ::posix_spawn_file_actions_adddup2(&actions_, reports.get(), wire::report_pipe);
    ::posix_spawn_file_actions_addclosefrom_np(&actions_, wire::report_pipe + 1);
    ::posix_spawn_file_actions_addopen(&actions_, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    ::posix_spawn_file_actions_addopen(&actions_, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

    sigset_t signals;
    ::posix_spawnattr_init(&attributes_);
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes_, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes_, &signals);
    // Its own process group, so that Ctrl-C at a terminal reaches the supervisor alone.
    ::posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  }
  SpawnLauncher(const SpawnLauncher&) = delete;
  ~SpawnLauncher() {
    ::posix_spawnattr_destroy(&attributes_);
    ::posix_spawn_file_actions_destroy(&actions_);
  }

  boost::process::v2::process operator()(Loop& loop, std::string program) const {
    const std::array<char*, 2> arguments{program.data(), nullptr};
    const std::array<char*, 1> environment{nullptr};
    pid_t pid = 0;
    const int failure =
        ::posix_spawn(&pid, program.c_str(), &actions_, &attributes_, arguments.data(), environment.data());
    if (failure != 0)
      throw error(Code::internal, "cannot start {}: {}", program, sandbox::explain_spawn_failure(failure));
    try {
      return boost::process::v2::process(asio::any_io_executor(loop.get_executor()), pid);
    } catch (const boost::system::system_error&) {
      ::kill(pid, SIGKILL);
      ::waitpid(pid, nullptr, 0);
      throw error(Code::internal, "cannot watch a worker: {}", sandbox::explain_spawn_failure(EMFILE));
    }
  }

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

}  // namespace

// It is destroyed only after the process has been reaped, since ~process would otherwise wait for it.
struct WorkerProcess::Child {
  boost::process::v2::process process;
  asio::local::stream_protocol::socket socket;
  // Kept from Asio, whose epoll would wake the loop at each report.
  Fd reports;

  static std::shared_ptr<Child> spawn(Loop& loop) {
    static const auto program = install_prefix() / CORDON_LIBEXEC / "cordon-worker";
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) < 0) {
      throw error(Code::internal, "cannot start a worker: {}", sandbox::explain_spawn_failure(errno));
    }
    const Fd theirs(ends[1]);
    asio::local::stream_protocol::socket ours(loop, asio::local::stream_protocol(), ends[0]);
    checked(::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "cannot start a worker");
    Fd reports(ends[0]);
    const Fd their_reports(ends[1]);
    return std::make_shared<Child>(
        Child{SpawnLauncher(theirs, their_reports)(loop, program), std::move(ours), std::move(reports)});
  }
};

WorkerProcess::WorkerProcess(Loop& loop, const sandbox::Host& host, std::uint32_t slot, Listener listener)
    : loop_(loop), host_(host), slot_(slot), listener_(std::move(listener)), closed_(loop) {}

WorkerProcess::~WorkerProcess() = default;

Task<> WorkerProcess::supervise() {
  for (Duration delay{}; !closing_;) {
    const auto started = steady_now();
    co_await run_one();
    const bool was_sound = std::exchange(has_worked_, false) || steady_now() - started > longest_restart_delay;
    delay = was_sound ? first_restart_delay : std::clamp(delay * 2, first_restart_delay, longest_restart_delay);
    // The slot is set aside for as long as one of its processes will not die.
    for (Duration pause = delay; !closing_; pause = std::min(pause * 2, longest_restart_delay)) {
      const bool clear = host_.clear_slot(slot_);
      co_await closed_.wait(steady_now() + pause);
      if (clear) break;
    }
  }
}

Task<> WorkerProcess::run_one() {
  cause_.clear();
  received_.clear();
  silent_seconds_ = 0;
  try {
    child_ = Child::spawn(loop_);
    std::string setup;
    wire::encode(host_.setup_for(slot_), setup);
    send(setup);
    co_await listen(child_);
  } catch (const std::exception& failure) {
    if (cause_.empty()) cause_ = failure.what();
  }
  if (!closing_) kill("it ended unexpectedly");
  read_reports();
  ready_ = false;
  unsent_.clear();
  if (!closing_) listener_.lost(cause_);
  if (!child_) co_return;
  // Its job goes first, since that may be what keeps the worker from dying.
  if (!closing_) std::ignore = host_.clear_slot(slot_);

  boost::system::error_code ignored;
  co_await child_->process.async_wait(asio::redirect_error(asio::use_awaitable, ignored));
  const int status = child_->process.native_exit_code();
  if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL) {
    log::trouble(fmt::format("worker {} was ended by signal {}", slot_, WTERMSIG(status)));
  }
  child_.reset();
  listener_.changed();
}

Task<> WorkerProcess::listen(std::shared_ptr<Child> child) {
  std::array<char, 64> bells{};
  for (boost::system::error_code ended; !ended; read_reports()) {
    co_await child->socket.async_read_some(asio::buffer(bells), asio::redirect_error(asio::use_awaitable, ended));
  }
}

void WorkerProcess::read_reports() {
  static std::array<char, (64_KiB).size()> chunk;
  if (!child_ || !child_->reports) return;
  for (auto count = std::ssize(chunk); count == std::ssize(chunk);) {
    count = ::read(child_->reports.get(), chunk.data(), chunk.size());
    if (count <= 0) break;
    silent_seconds_ = 0;
    received_.append(chunk.data(), static_cast<std::size_t>(count));
  }
  std::string_view rest = received_;
  try {
    while (auto report = wire::decode_report(rest)) {
      if (const auto* broken = std::get_if<wire::Broken>(&*report)) throw Error(Code::internal, broken->message);
      if (std::holds_alternative<wire::Ready>(*report) && cause_.empty() && !closing_) {
        ready_ = true;
        listener_.changed();
      }
      has_worked_ = has_worked_ || std::holds_alternative<wire::Finished>(*report);
      listener_.report(*report);
    }
  } catch (const Error& failure) {
    kill(failure.what());
    child_->reports.reset();
  }
  received_.erase(0, received_.size() - rest.size());
  if (received_.empty() && received_.capacity() > chunk.size()) received_.shrink_to_fit();
}

void WorkerProcess::close() {
  closing_ = true;
  ready_ = false;
  closed_.raise();
  boost::system::error_code ignored;
  if (child_) std::ignore = child_->socket.close(ignored);
}

void WorkerProcess::kill(const std::string& cause) {
  if (cause_.empty()) cause_ = cause;
  ready_ = false;
  if (!child_) return;
  ::kill(pid(), SIGKILL);
  // What it has sent can still be read; then the socket ends, even if the process does not.
  boost::system::error_code ignored;
  std::ignore = child_->socket.shutdown(asio::socket_base::shutdown_both, ignored);
}

void WorkerProcess::send(std::string_view orders) {
  if (!child_ || orders.empty()) return;
  if (!has_unsent()) {
    const auto sent = ::send(child_->socket.native_handle(), orders.data(), orders.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) orders.remove_prefix(static_cast<std::size_t>(sent));
  }
  unsent_ += orders;
  if (!unsent_.empty() && !std::exchange(sending_, true)) detach(loop_, flush(child_));
}

Task<> WorkerProcess::flush(std::shared_ptr<Child> child) {
  for (boost::system::error_code failure; !unsent_.empty() && !failure;) {
    const std::string bytes = std::exchange(unsent_, {});
    co_await asio::async_write(child->socket, asio::buffer(bytes), asio::redirect_error(asio::use_awaitable, failure));
  }
  sending_ = false;
  listener_.changed();
}

void WorkerProcess::kill_if_stopped() {
  siginfo_t change{};
  if (child_ && ::waitid(P_PID, static_cast<id_t>(pid()), &change, WSTOPPED | WNOHANG) == 0 && change.si_pid != 0) {
    kill("it was stopped by a signal");
  }
}

void WorkerProcess::expect_news() {
  if (child_ && ++silent_seconds_ > longest_silence_seconds) {
    kill(fmt::format("it did not answer for {}s", longest_silence_seconds));
  }
}

pid_t WorkerProcess::pid() const { return child_ ? child_->process.id() : 0; }

}  // namespace cordon
