#include "sandbox/worker/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

namespace cordon::sandbox {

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
    waiting_.push_back({std::move(*run), now + 3 * wire::time_ahead});
  } else if (auto* stop = std::get_if<wire::Stop>(&order)) {
    if (std::erase_if(waiting_, [&](const Waiting& each) { return each.run.ticket == stop->ticket; }) > 0) {
      send(wire::Returned{{stop->ticket}});
    } else if (stop->ticket == current_.ticket) {
      if (!stop_) stop_ = *stop;
      stop_->grace = std::min(stop_->grace, stop->grace);
    }
  } else if (auto* setup = std::get_if<wire::Setup>(&order)) {
    setup_ = std::move(*setup);
  } else if (std::holds_alternative<wire::Recall>(order)) {
    waiting_.empty() ? ring() : return_waiting_jobs();
  } else {
    evict_ = true;
  }
}

wire::Run Channel::take_job() {
  auto [run, overdue] = std::move(waiting_.front());
  waiting_.pop_front();
  current_ = {.ticket = run.ticket};
  stop_.reset();
  const auto now = steady_now();
  write(wire::Started{run.ticket, now});
  // The jobs have become slower than the supervisor thought, and another worker may be idle.
  if (now > overdue) return_waiting_jobs();
  return std::move(run);
}

void Channel::return_waiting_jobs() {
  if (waiting_.empty()) return;
  wire::Returned returned;
  for (const auto& each : waiting_) returned.tickets.push_back(each.run.ticket);
  waiting_.clear();
  send(returned);
}

void Channel::send(const wire::Report& report) {
  write(report);
  ring();
}

void Channel::send_result(wire::Finished result) {
  result.at = steady_now();
  // Such a result may stop a batch, pause a plugin or use up a quota.
  const bool urgent =
      result.outcome.reason != Reason::none || result.staged || result.outcome.run_time >= wire::long_job;
  write(std::move(result));
  // Once half of the jobs that the worker was given are done, the supervisor has more to give.
  if (++results_since_ring_ >= waiting_.size() || urgent) ring();
}

void Channel::send_progress(Bytes stdout_size, Bytes stderr_size) {
  current_.stdout_size = stdout_size;
  current_.stderr_size = stderr_size;
  send(current_);
}

void Channel::write(const wire::Report& report) {
  encoded_.clear();
  wire::encode(report, encoded_);
  for (std::string_view rest = encoded_; !rest.empty();) {
    const auto count = ::write(wire::report_pipe, rest.data(), rest.size());
    if (count >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(count));
      continue;
    }
    if (errno != EAGAIN) throw SupervisorGone{};
    ring();
    pollfd room{wire::report_pipe, POLLOUT, 0};
    ::poll(&room, 1, -1);
  }
}

void Channel::ring() {
  results_since_ring_ = 0;
  if (::send(wire::worker_socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 && errno != EAGAIN) throw SupervisorGone{};
}

Channel::BlockingSection::BlockingSection(Channel& channel) : channel_(channel) {
  ++channel.blocking_sections_;
  channel.in_use_.unlock();
  if (channel.heartbeat_wanted_.exchange(1) == 0) channel.heartbeat_wanted_.notify_one();
}

void Channel::start_heartbeat_thread() {
  in_use_.lock();
  std::thread([this] {
    try {
      heartbeat_thread();
    } catch (const SupervisorGone&) {
      // The worker's PID namespace, with any job in it, ends with the worker.
      std::_Exit(EXIT_SUCCESS);
    }
  }).detach();
}

void Channel::heartbeat_thread() {
  std::uint64_t seen = 0;
  Instant next_heartbeat;
  while (true) {
    heartbeat_wanted_.wait(0);
    std::this_thread::sleep_for(wire::long_job);
    // While one section follows another, this thread only sleeps, and need not be woken.
    if (const std::uint64_t count = blocking_sections_; std::exchange(seen, count) != count) continue;
    heartbeat_wanted_ = 0;
    const std::unique_lock blocked(in_use_, std::try_to_lock);
    if (!blocked) continue;
    heartbeat_wanted_ = 1;
    receive();
    return_waiting_jobs();
    if (steady_now() >= next_heartbeat) {
      send(current_);
      next_heartbeat = steady_now() + wire::heartbeat_interval / 2;
    }
  }
}

}  // namespace cordon::sandbox
