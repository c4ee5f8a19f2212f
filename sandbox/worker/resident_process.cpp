#include "sandbox/worker/resident_process.hpp"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/message_socket.hpp"
#include "sandbox/files/staging.hpp"

namespace cordon::sandbox {

ResidentProcess::ResidentProcess(const wire::Run& first)
    : first_{.command = first.command,
             .environment = first.environment,
             .limits = first.limits,
             .mounts = first.mounts,
             .network = first.network,
             .seccomp = first.seccomp,
             .allow_syscalls = first.allow_syscalls,
             .resident = first.resident} {
  std::tie(socket_, child_end_) = make_socket_pair();
}

bool ResidentProcess::fits(const wire::Run& run) const {
  const auto same_limit = [&](Limit limit) { return run.limits[limit] == first_.limits[limit]; };
  return run.resident && run.resident->identity == first_.resident->identity && run.command == first_.command &&
         run.environment == first_.environment && run.mounts == first_.mounts && run.network == first_.network &&
         run.seccomp == first_.seccomp && run.allow_syscalls == first_.allow_syscalls &&
         std::ranges::all_of(std::array{Limit::memory, Limit::pids, Limit::cpus, Limit::disk}, same_limit);
}

void ResidentProcess::begin(const wire::Run& run, Owner supervisor) {
  const auto& input = run.standard_input;
  ++jobs_;
  sent_ = {};
  replies.expect(run.job);
  buffer_.clear();
  resident::encode_job(run.job, run.attempt, run.resident->parameters, input.size, buffer_);
  if (input.path.empty()) {
    buffer_ += input.bytes;
  } else {
    stdin_file_ = open_stored_file(input.path, supervisor);
    stdin_left_ = input.size;
  }
  unsent_ = buffer_;
}

bool ResidentProcess::send_more() {
  if (unsent_.empty()) {
    buffer_.resize(std::min(stdin_left_, 128_KiB).size());
    unsent_ = {buffer_.data(), read_some(stdin_file_.get(), buffer_, "the job's stdin")};
    if (unsent_.empty()) throw Error(Code::internal, "the job's stdin is shorter than it was when it was stored");
    stdin_left_ -= size_of(unsent_);
    if (stdin_left_ == Bytes{}) stdin_file_.reset();
  }
  const auto count = ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0) return errno == EAGAIN;
  unsent_.remove_prefix(static_cast<std::size_t>(count));
  sent_.count += count;
  return true;
}

Bytes ResidentProcess::unread() const {
  int count = 0;
  checked(::ioctl(child_end_.get(), FIONREAD, &count), "cannot examine a resident process's socket");
  return {count};
}

}  // namespace cordon::sandbox
