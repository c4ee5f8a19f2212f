#include "sandbox/worker/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

namespace cordon::sandbox {
namespace {

// So that a quota soon learns of what jobs have stored.
constexpr Bytes most_held = 256_KiB;

}  // namespace

wire::Setup Channel::await_setup() {
  while (!setup_) read_socket(0);
  return *setup_;
}

void Channel::receive() { read_socket(MSG_DONTWAIT); }

void Channel::read_socket(int flags) {
  std::array<char, 65536> buffer;
  const auto count = ::recv(wire::worker_socket, buffer.data(), buffer.size(), flags);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) throw SupervisorGone{};
  received_.append(buffer.data(), static_cast<std::size_t>(count));
  std::string_view rest = received_;
  const auto now = steady_now();
  while (auto order = wire::decode_order(rest)) obey(std::move(*order), now);
  received_.erase(0, received_.size() - rest.size());
}

void Channel::obey(wire::Order order, Instant now) {
  if (auto* run = std::get_if<wire::Run>(&order)) {
    const auto overdue = now + 3 * run->pace().time_ahead;
    waiting_.push_back({std::move(*run), overdue});
  } else if (auto* stop = std::get_if<wire::Stop>(&order)) {
    if (std::erase_if(waiting_, [&](const Waiting& each) { return each.run.ticket == stop->ticket; }) > 0) {
      send(wire::Returned{{stop->ticket}});
      flush();
    } else if (stop->ticket == in_hand_.ticket) {
      if (!stop_) stop_ = *stop;
      stop_->grace = std::min(stop_->grace, stop->grace);
    }
  } else if (auto* setup = std::get_if<wire::Setup>(&order)) {
    setup_ = std::move(*setup);
  } else if (std::holds_alternative<wire::Recall>(order)) {
    return_waiting_jobs();
  } else if (std::holds_alternative<wire::Flush>(order)) {
    send(wire::Flushed{});
    flush();
  } else {
    evict_ = true;
  }
}

wire::Run Channel::take_job() {
  auto [run, overdue] = std::move(waiting_.front());
  waiting_.pop_front();
  // The jobs have become slower than the supervisor thought, and another worker may be idle.
  if (steady_now() > overdue) return_waiting_jobs();
  pace_ = &run.pace();
  in_hand_ = {.ticket = run.ticket};
  stop_.reset();
  return std::move(run);
}

void Channel::return_waiting_jobs() {
  if (waiting_.empty()) return;
  wire::Returned returned;
  for (const auto& each : waiting_) returned.tickets.push_back(each.run.ticket);
  waiting_.clear();
  send(returned);
  flush();
}

void Channel::send(const wire::Report& report) {
  if (held_.empty()) flush_time_ = steady_now() + pace_.load()->longest_hold;
  wire::encode(report, held_);
}

void Channel::send_result(const wire::Report& result) {
  send(result);
  const auto& finished = std::get<wire::Finished>(result);
  // These may stop a batch, pause a plugin or use up a quota.
  const bool urgent = finished.outcome.reason != Reason::none || finished.staged || size_of(held_) >= most_held ||
                      finished.outcome.run_time >= pace_.load()->long_job;
  // Once half of the jobs that it was given are done, the supervisor has more to give.
  if (++held_results_ >= waiting_.size() || urgent) flush();
}

void Channel::send_progress(Bytes stdout_size, Bytes stderr_size) {
  in_hand_.stdout_size = stdout_size;
  in_hand_.stderr_size = stderr_size;
  send(in_hand_);
  flush();
}

void Channel::flush() {
  for (std::string_view rest = held_; !rest.empty();) {
    const auto count = TEMP_FAILURE_RETRY(::send(wire::worker_socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count < 0) throw SupervisorGone{};
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
  held_.clear();
  held_results_ = 0;
  flush_time_ = Instant::max();
}

Channel::BlockingSection::BlockingSection(Channel& channel) : channel_(channel) {
  ++channel.absences_;
  channel.presence_.unlock();
  if (channel.stand_in_wanted_.exchange(1) == 0) channel.stand_in_wanted_.notify_one();
}

void Channel::start_heartbeat_thread() {
  presence_.lock();
  std::thread([this] {
    try {
      stand_in();
    } catch (const SupervisorGone&) {
      // The worker's PID namespace, with any job in it, ends with the worker.
      std::_Exit(EXIT_SUCCESS);
    }
  }).detach();
}

void Channel::stand_in() {
  std::uint64_t seen = 0;
  Instant next_heartbeat;
  while (true) {
    stand_in_wanted_.wait(0);
    std::this_thread::sleep_for(pace_.load()->long_job);
    // While one absence follows another it only sleeps, and need not be woken.
    if (const std::uint64_t count = absences_; std::exchange(seen, count) != count) continue;
    stand_in_wanted_ = 0;
    const std::unique_lock absent(presence_, std::try_to_lock);
    if (!absent) continue;
    stand_in_wanted_ = 1;
    receive();
    return_waiting_jobs();
    if (steady_now() >= next_heartbeat) {
      send(in_hand_);
      next_heartbeat = steady_now() + wire::heartbeat_interval / 2;
    }
    flush();
  }
}

}  // namespace cordon::sandbox
