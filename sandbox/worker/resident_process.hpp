// The worker's side of a resident process: its socket, and what decides whether it may serve the next job.
#pragma once

#include <optional>
#include <string>

#include "base/fd.hpp"
#include "sandbox/protocol/resident_protocol.hpp"
#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {

class ResidentProcess {
 public:
  explicit ResidentProcess(const wire::Run& first);

  [[nodiscard]] int socket() const { return socket_.get(); }
  [[nodiscard]] int child_end() const { return child_end_.get(); }
  // Whether the job asks for the sandbox that the resident process has.
  [[nodiscard]] bool fits(const wire::Run& run) const;
  [[nodiscard]] bool reached_max_jobs() const { return jobs_ >= first_.resident->max_jobs; }
  [[nodiscard]] Duration idle_timeout() const { return first_.resident->idle_timeout; }

  void begin(const wire::Run& run, Owner supervisor);
  [[nodiscard]] bool has_more_to_send() const { return !unsent_.empty() || stdin_left_.count > 0; }
  // Never blocks. Returns false if the process has shut its socket down.
  bool send_more();
  [[nodiscard]] bool has_read_all() const { return !has_more_to_send() && unread() == Bytes{}; }
  // The process served an earlier job and has read nothing of the current one, so another process can take that.
  [[nodiscard]] bool never_began() const { return jobs_ > 1 && unread() == sent_; }

  resident::ReplyReader replies;

  // The cgroup's CPU clock when the last job ended. What the process uses between jobs counts for the next.
  Duration cpu_mark{};
  // Memory figures belong to the process, so among very short jobs they are not read for each job.
  Instant next_inspection;
  Bytes peak_memory;

 private:
  [[nodiscard]] Bytes unread() const;

  wire::Run first_;
  Fd socket_;
  // The process's end of the socket, kept open to see how much it has read.
  Fd child_end_;
  std::uint32_t jobs_ = 0;
  std::string buffer_;
  std::string_view unsent_;
  Fd stdin_file_;
  Bytes stdin_left_;
  Bytes sent_;
};

}  // namespace cordon::sandbox
