#include "runner/server/daemon/supervisor_process.hpp"

#include <sys/wait.h>

#include <csignal>

namespace cordon {
namespace {

constexpr Duration first_delay = 10ms;
// A supervisor that has served is back within a second, however often it ends.
constexpr Duration longest_delay_after_serving = 400ms;
constexpr Duration longest_delay = 10s;
constexpr Duration check_interval = control::alive_interval + 1s;
// Counting checks rather than time forgives a pause of the whole machine. A start may have a large store to migrate.
constexpr int most_silent_checks = 4;
constexpr int most_silent_checks_at_start = 200;

}  // namespace

void SupervisorProcess::start(const Programs& programs, const Fd& state_folder) {
  started_ = steady_now();
  delay_ = std::clamp(delay_ * 2, first_delay, longest_delay);
  next_start_ = started_ + delay_;
  next_check_ = started_ + check_interval;
  silent_checks_ = 0;
  auto [ours, theirs] = make_socket_pair();
  pid_ = programs.spawn_supervisor(theirs, state_folder);
  socket_ = {std::move(ours), MessageSocket::Peer::untrusted};
}

void SupervisorProcess::send(const control::ToSupervisor& message, std::vector<Fd> descriptors) {
  socket_.send(message, std::move(descriptors));
}

pollfd SupervisorProcess::events() const {
  return {socket_.get(), static_cast<short>(socket_.has_unsent() ? POLLIN | POLLOUT : POLLIN), 0};
}

std::vector<control::ToMain> SupervisorProcess::receive() {
  std::vector<control::ToMain> messages;
  try {
    socket_.flush();
    const bool open = socket_.receive();
    while (auto message = socket_.next<control::ToMain>()) {
      if (std::holds_alternative<control::Alive>(messages.emplace_back(std::move(*message)))) {
        serving_ = true;
        silent_checks_ = 0;
        next_check_ = steady_now() + check_interval;
      }
    }
    if (!open) socket_ = {};
  } catch (const Error& failure) {
    kill(failure.what());
  }
  return messages;
}

Instant SupervisorProcess::check_for_hang() {
  if (pid_ == 0) return Instant::max();
  if (const auto now = steady_now(); now >= next_check_) {
    next_check_ = now + check_interval;
    if (++silent_checks_ >= (serving_ ? most_silent_checks : most_silent_checks_at_start)) {
      kill(fmt::format("it did not answer for {}", to_string(silent_checks_ * check_interval)));
    }
  }
  return next_check_;
}

void SupervisorProcess::kill(const std::string& cause) {
  if (pid_ == 0) return;
  if (killed_because_.empty()) killed_because_ = cause;
  socket_ = {};
  ::kill(pid_, SIGKILL);
}

std::optional<std::string> SupervisorProcess::on_child(int status) {
  if (WIFSTOPPED(status)) {
    kill("it was stopped by a signal");
    return std::nullopt;
  }
  pid_ = 0;
  socket_ = {};
  if (std::exchange(serving_, false)) {
    delay_ =
        status == 0 || steady_now() > started_ + longest_delay ? 0s : std::min(delay_, longest_delay_after_serving);
  }
  next_start_ = steady_now() + delay_;
  return killed_because_.empty() ? describe_exit(status) : std::exchange(killed_because_, {});
}

}  // namespace cordon
