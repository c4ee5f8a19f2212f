#include "plugins/host/streams.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "sandbox/protocol/resident_protocol.hpp"

namespace cordon::plugin_host {

StandardStreams::StandardStreams() : out_(checked(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "copying stdout")) {
  checked(dup2(STDERR_FILENO, STDOUT_FILENO), "redirecting stdout");
}

std::size_t StandardStreams::read(std::span<char> buffer) { return read_some(STDIN_FILENO, buffer, "stdin"); }
void StandardStreams::write_out(std::string_view bytes) { write_all(out_.get(), bytes, "stdout"); }
void StandardStreams::write_err(std::string_view bytes) { write_all(STDERR_FILENO, bytes, "stderr"); }

ResidentStreams::ResidentStreams() {
  checked(fcntl(resident::process_socket, F_SETFD, FD_CLOEXEC), "the worker's socket");
}

void ResidentStreams::announce_ready() {
  unsent_.append(resident::ready_line).push_back('\n');
  flush();
}

void ResidentStreams::announce_failure(std::string_view why) {
  add_frame("fail", why.substr(0, resident::max_failure_size));
  flush();
}

std::string_view ResidentStreams::take(std::uint64_t most) {
  if (unread_.empty()) {
    // A process that waits in read() is also woken when the worker takes its last answer off the socket.
    pollfd readable{resident::process_socket, POLLIN, 0};
    poll(&readable, 1, -1);
    unread_ = {received_.data(), read_some(resident::process_socket, received_, "the worker")};
  }
  const auto piece = unread_.substr(0, most);
  unread_.remove_prefix(piece.size());
  return piece;
}

std::string_view ResidentStreams::take_promised(std::uint64_t most) {
  const auto piece = take(most);
  if (piece.empty()) throw Error(Code::internal, "the worker went away in the middle of a job");
  return piece;
}

std::optional<Request> ResidentStreams::next_job() {
  std::string line(take(1));
  if (line.empty()) return std::nullopt;
  while (line.back() != '\n') line += take_promised(1);
  auto words = std::string_view(line).substr(line.find(' ') + 1);
  Request request{.job = static_cast<JobId>(resident::take_number(words).value()),
                  .attempt = static_cast<std::uint32_t>(resident::take_number(words).value())};
  const auto size = resident::take_number(words).value();
  stdin_left_ = resident::take_number(words).value();
  while (request.parameters.size() < size) request.parameters += take_promised(size - request.parameters.size());
  return request;
}

void ResidentStreams::end_job(JobId job, int exit_code) {
  while (stdin_left_ > 0) stdin_left_ -= take_promised(stdin_left_).size();
  frame_stdout();
  unsent_ += fmt::format("done {} {}\n", number(job), exit_code);
  flush();
}

std::size_t ResidentStreams::read(std::span<char> buffer) {
  if (stdin_left_ == 0 || buffer.empty()) return 0;
  const auto piece = take_promised(std::min<std::uint64_t>(buffer.size(), stdin_left_));
  stdin_left_ -= piece.size();
  return piece.copy(buffer.data(), piece.size());
}

void ResidentStreams::add_frame(std::string_view kind, std::string_view bytes) {
  unsent_ += fmt::format("{} {}\n", kind, bytes.size());
  if (bytes.size() < buffer_size) {
    unsent_ += bytes;
    return;
  }
  write_all(resident::process_socket, unsent_, "the worker");
  write_all(resident::process_socket, bytes, "the worker");
  unsent_.clear();
}

void ResidentStreams::frame_stdout() {
  if (!stdout_.empty()) add_frame("out", stdout_);
  stdout_.clear();
}

void ResidentStreams::write_out(std::string_view bytes) {
  if (stdout_.size() + bytes.size() >= buffer_size) flush();
  if (bytes.size() >= buffer_size) {
    add_frame("out", bytes);
  } else {
    stdout_ += bytes;
  }
}

void ResidentStreams::write_err(std::string_view bytes) {
  frame_stdout();
  add_frame("err", bytes);
  flush();
}

void ResidentStreams::flush() {
  frame_stdout();
  write_all(resident::process_socket, unsent_, "the worker");
  unsent_.clear();
}

}  // namespace cordon::plugin_host
