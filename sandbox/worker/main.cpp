// cordon-worker runs one supervisor slot's jobs. sandbox/protocol/wire.hpp says how it is spoken to.
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "sandbox/host/capabilities.hpp"
#include "sandbox/worker/attempt.hpp"

namespace cordon::sandbox {
namespace {

// Disks and mounts that no job has wanted for this long are let go.
constexpr Duration trim_time = 10s;
// A resident process may tidy up after a job, but not go on computing.
constexpr Duration most_idle_cpu_time = 500ms;

// Jobs inherit all this.
void forget_inheritance() {
  checked(::close_range(wire::report_pipe + 1, ~0U, 0), "cannot close inherited descriptors");
  checked(::fcntl(wire::worker_socket, F_SETFD, FD_CLOEXEC), "cordon-worker is started by cordond, on descriptor 3");
  checked(::fcntl(wire::report_pipe, F_SETFD, FD_CLOEXEC), "cannot set up the pipe for reports");
  checked(::fcntl(wire::worker_socket, F_SETFL, 0), "cannot set up the supervisor's socket");
  ::umask(022);
  if (const Fd terminal(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)); terminal || errno != ENXIO) {
    checked(terminal ? ::ioctl(terminal.get(), TIOCNOTTY) : -1, "cannot give up the supervisor's terminal");
  }
  // glibc's sigaction() refuses the two signals that its posix_spawn() has left ignored.
  const std::array<std::uint64_t, 4> default_action{};
  for (int number = 1; number < NSIG; ++number) {
    ::syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, sizeof(std::uint64_t));
  }
  sigset_t blocked;
  ::sigemptyset(&blocked);
  for (const int number : {SIGCHLD, SIGPIPE, SIGXFSZ}) ::sigaddset(&blocked, number);
  ::sigprocmask(SIG_SETMASK, &blocked, nullptr);
  // Unlike 0, a limit of one byte also keeps a core from the host's crash handler.
  rlimit core{};
  checked(::getrlimit(RLIMIT_CORE, &core), "getrlimit");
  core.rlim_cur = core.rlim_max = std::min<rlim_t>(core.rlim_max, 1);
  checked(::setrlimit(RLIMIT_CORE, &core), "cannot turn core files off");
}

void run_trial_job(WorkerState& place) {
  const wire::Run trial{.command = {"true"}, .limits = Limits::standard()};
  Inputs inputs(trial.inputs);
  place.sandbox.open(trial, inputs);
  place.sandbox.place(trial, inputs);
  place.sandbox.start(trial);
  while (!place.sandbox.status()) {
    std::array ended{pollfd{place.sandbox.child_events(), POLLIN, 0}};
    poll_until(ended, Instant::max(), steady_now());
    place.sandbox.reap();
  }
  Verdict verdict(trial);
  verdict.did_not_launch(place.sandbox.launch_failure());
  verdict.ended(*place.sandbox.status());
  if (verdict.failed()) throw error(Code::internal, "the trial job failed: {}", verdict.outcome.message);
  place.sandbox.close();
}

// Returns when a job has come, or the process has been ended.
void idle_with_resident(WorkerState& place) {
  auto& sandbox = place.sandbox;
  const auto expiry = steady_now() + place.resident->idle_timeout();
  while (!place.channel.has_job()) {
    const auto now = steady_now();
    if (now >= expiry || place.channel.take_eviction() || sandbox.status()) break;
    if (sandbox.cgroup().cpu_clock() - place.resident->cpu_mark > most_idle_cpu_time) break;
    std::array events{pollfd{wire::worker_socket, POLLIN, 0}, pollfd{sandbox.child_events(), POLLIN, 0},
                      pollfd{sandbox.pipe(wire::Stream::out), POLLIN, 0}, pollfd{place.resident->socket(), POLLIN, 0},
                      pollfd{sandbox.syscall_events(), POLLIN, 0}};
    poll_until(events, std::min<Instant>(expiry, now + 1s), now);
    const auto& [orders, children, printed, replies, syscalls] = events;
    if (replies.revents != 0 || syscalls.revents != 0) break;
    if (children.revents != 0) sandbox.reap();
    if (printed.revents != 0 && ::read(printed.fd, place.buffer.data(), place.buffer.size()) < 0) break;
    if (orders.revents != 0 && !sandbox.status()) place.channel.receive();
  }
  if (place.channel.has_job()) return;
  place.close_sandbox();
  place.channel.send(wire::Evicted{});
}

void await_job(WorkerState& place) {
  if (place.channel.has_job()) return;
  place.sandbox.shield_worker_from_oom();
  if (place.resident) idle_with_resident(place);
  if (!place.channel.has_job()) place.sandbox.get_ready();
  while (!place.channel.has_job()) {
    const auto now = steady_now();
    std::array orders{pollfd{wire::worker_socket, POLLIN, 0}};
    poll_until(orders, place.sandbox.can_trim() ? now + trim_time : Instant::max(), now);
    if (orders[0].revents == 0) place.sandbox.trim();
    place.channel.receive();
  }
}

[[noreturn]] void serve(WorkerState& place) {
  auto& channel = place.channel;
  while (true) {
    await_job(place);
    // An eviction that is still pending was meant for a resident process that has ended since.
    if (!place.resident) channel.take_eviction();
    const auto run = channel.take_job();

    auto result = Attempt(place, run).run();
    if (!result) {
      place.close_sandbox();
      result = Attempt(place, run).run();
    }
    const bool resident_kept = result.value().resident_kept;
    channel.send_result(std::move(*result));
    if (resident_kept) continue;
    // The supervisor is often woken on this core, and its client should not wait for the cleaning up.
    if (!channel.has_job()) ::sched_yield();
    place.close_sandbox();
  }
}

[[noreturn]] void give_up(Channel& channel, std::string message) {
  channel.send(wire::Broken{std::move(message)});
  std::_Exit(EXIT_FAILURE);
}

// Exits without destructors, which would wait for threads. The sandbox's processes die with the worker.
[[noreturn]] void work(Channel& channel) {
  forget_inheritance();
  const auto setup = channel.await_setup();
  const Owner supervisor{::geteuid(), ::getegid()};
  become_worker_user(setup.first_uid);
  // Static, so that no exception destroys it.
  static WorkerState place{channel, supervisor, Sandbox(setup)};
  run_trial_job(place);
  channel.start_heartbeat_thread();
  try {
    channel.send(wire::Ready{});
    serve(place);
  } catch (const SupervisorGone&) {
    place.sandbox.shut_down();
    std::_Exit(EXIT_SUCCESS);
  }
}

}  // namespace
}  // namespace cordon::sandbox

int main() {
  using namespace cordon::sandbox;
  Channel channel;
  try {
    try {
      work(channel);
    } catch (const WorkerFault& fault) {
      give_up(channel, fault.message);
    } catch (const std::exception& failure) {
      give_up(channel, failure.what());
    }
  } catch (const SupervisorGone&) {
    std::_Exit(EXIT_FAILURE);
  }
}
