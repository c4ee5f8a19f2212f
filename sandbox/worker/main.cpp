// cordon-worker runs one slot's jobs. sandbox/protocol/wire.hpp says how it is spoken to.
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "sandbox/host/capabilities.hpp"
#include "sandbox/isolation/resource_limits.hpp"
#include "sandbox/worker/attempt.hpp"

namespace cordon::sandbox {
namespace {

// Disks and mounts that no job has wanted for this long are let go.
constexpr Duration trim_time = 10s;
// A resident process may tidy up after a job, but not go on computing.
constexpr Duration most_idle_cpu_time = 500ms;

// Resets the descriptors, signals and limits that jobs would inherit from whoever started cordond.
void forget_inheritance() {
  checked(::close_range(wire::main_socket + 1, ~0U, 0), "cannot close inherited descriptors");
  checked(::fcntl(wire::main_socket, F_SETFD, FD_CLOEXEC), "cordon-worker is started by cordond, on descriptor 3");
  ::prctl(PR_SET_NAME, "cordon-worker");
  ::umask(022);
  // glibc's sigaction() refuses the two signals that its posix_spawn() has left ignored.
  const std::array<std::uint64_t, 4> default_action{};
  for (int number = 1; number < NSIG; ++number) {
    ::syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, sizeof(std::uint64_t));
  }
  sigset_t blocked;
  ::sigemptyset(&blocked);
  for (const int number : {SIGCHLD, SIGPIPE, SIGXFSZ}) ::sigaddset(&blocked, number);
  ::sigprocmask(SIG_SETMASK, &blocked, nullptr);
  reset_resource_limits();
}

void run_trial_job(WorkerState& worker) {
  wire::Run trial{.command = {"true"}, .limits = Limits::standard()};
  // The service must start also where its hard limit is below the default stack.
  trial.limits[Limit::stack] = (256_KiB).count;
  Inputs inputs(trial.inputs);
  worker.sandbox.open(trial, inputs);
  worker.sandbox.place(trial, inputs);
  worker.sandbox.start(trial);
  while (!worker.sandbox.status()) {
    std::array ended{pollfd{worker.sandbox.child_events(), POLLIN, 0}};
    poll_until(ended, Instant::max(), steady_now());
    worker.sandbox.reap();
  }
  Verdict verdict(trial);
  verdict.did_not_launch(worker.sandbox.launch_failure());
  verdict.ended(*worker.sandbox.status());
  if (verdict.failed()) throw error(Code::internal, "the trial job failed: {}", verdict.outcome.message);
  worker.sandbox.close();
}

// Returns when a job has come, or the process has been ended.
void idle_with_resident(WorkerState& worker) {
  auto& sandbox = worker.sandbox;
  const auto expiry = steady_now() + worker.resident->idle_timeout();
  while (!worker.channel.has_job()) {
    const auto now = steady_now();
    if (now >= expiry || worker.channel.take_eviction() || sandbox.status()) break;
    if (sandbox.cgroup().cpu_clock() - worker.resident->cpu_mark > most_idle_cpu_time) break;
    std::array events{pollfd{worker.channel.events(), POLLIN, 0}, pollfd{sandbox.child_events(), POLLIN, 0},
                      pollfd{sandbox.pipe(wire::Stream::out), POLLIN, 0}, pollfd{worker.resident->socket(), POLLIN, 0},
                      pollfd{sandbox.syscall_events(), POLLIN, 0}};
    poll_until(events, std::min<Instant>(expiry, now + 1s), now);
    const auto& [orders, children, printed, replies, syscalls] = events;
    if (replies.revents != 0 || syscalls.revents != 0) break;
    if (children.revents != 0) sandbox.reap();
    if (printed.revents != 0 && ::read(printed.fd, worker.buffer.data(), worker.buffer.size()) < 0) break;
    if (orders.revents != 0 && !sandbox.status()) worker.channel.receive();
  }
  if (worker.channel.has_job()) return;
  worker.close_sandbox();
  worker.channel.send(wire::Evicted{});
}

void await_job(WorkerState& worker) {
  if (worker.channel.has_job()) return;
  worker.sandbox.shield_worker_from_oom();
  if (worker.resident) idle_with_resident(worker);
  if (!worker.channel.has_job()) worker.sandbox.get_ready();
  while (!worker.channel.has_job()) {
    const auto now = steady_now();
    std::array orders{pollfd{worker.channel.events(), POLLIN, 0}};
    poll_until(orders, worker.sandbox.can_trim() ? now + trim_time : Instant::max(), now);
    if (orders[0].revents == 0) worker.sandbox.trim();
    worker.channel.receive();
  }
}

[[noreturn]] void serve(WorkerState& worker) {
  auto& channel = worker.channel;
  while (true) {
    await_job(worker);
    // An eviction that is still pending was meant for a resident process that has ended since.
    if (!worker.resident) channel.take_eviction();
    const auto run = channel.take_job();

    auto result = Attempt(worker, run).run();
    if (!result) {
      worker.close_sandbox();
      result = Attempt(worker, run).run();
    }
    const bool resident_kept = result.value().resident_kept;
    channel.send_result(std::move(*result));
    if (resident_kept) continue;
    // The supervisor is often woken on this core, and its client should not wait for the cleaning up.
    if (!channel.has_job()) ::sched_yield();
    worker.close_sandbox();
  }
}

// Exits without destructors, which would wait for threads. The sandbox's processes die with the worker.
[[noreturn]] void work(Channel& channel) {
  const auto setup = channel.await_setup();

  become_worker_user(setup.first_uid);
  // Static, so that no exception destroys it.
  static WorkerState worker{channel, Sandbox(setup)};
  run_trial_job(worker);
  channel.start_heartbeat_thread();
  try {
    channel.receive();
    serve(worker);
  } catch (const Dismissed&) {
    worker.sandbox.shut_down();
    std::_Exit(EXIT_SUCCESS);
  }
}

}  // namespace
}  // namespace cordon::sandbox

int main() {
  using namespace cordon::sandbox;
  std::optional<Channel> channel;
  std::string cause;
  try {
    forget_inheritance();
    work(channel.emplace());
  } catch (const Dismissed&) {
    std::_Exit(EXIT_SUCCESS);
  } catch (const WorkerFault& fault) {
    cause = fault.message;
  } catch (const std::exception& failure) {
    cause = failure.what();
  }
  channel ? channel->tell_main({cause}) : void(std::fputs((cause + '\n').c_str(), stderr));
  std::_Exit(EXIT_FAILURE);
}
