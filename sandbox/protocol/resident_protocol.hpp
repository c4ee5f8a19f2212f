// What a worker and a resident process say to each other, over a stream socket that is the process's descriptor 3.
// Each message is a line of words with single spaces, then as many bytes as the line announces.
//
//   process, once:  ready 1\n                        or  fail SIZE\n WHY, if it cannot start
//   worker:         job ID ATTEMPT PARAMS STDIN\n    then PARAMS bytes of JSON, then STDIN bytes
//   process:        out SIZE\n BYTES  and  err SIZE\n BYTES, any number in any order
//                   done ID EXIT_CODE\n
//
// A small job is one write and one read on each side. A large one streams: the process may answer while its stdin is
// still arriving, so the worker must read while it writes. The process reads all of the stdin before it says `done`,
// and exits at end of file. The worker may send the first job before `ready`.
//
// The process's own stdin is empty. What it prints on its own stdout and stderr joins the stderr of the job in hand,
// which for the first job includes start-up, and is dropped between jobs.
//
// The process is untrusted. A violation, or anything on the socket between jobs, ends it.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace cordon::resident {

inline constexpr int process_socket = 3;
inline constexpr std::string_view ready_line = "ready 1";
inline constexpr std::size_t max_line = 128;
inline constexpr std::uint64_t max_failure_size = 2000;

// Appends a request, up to where the job's stdin follows.
inline void encode_job(JobId job, std::uint32_t attempt, std::string_view parameters, Bytes stdin_size,
                       std::string& out) {
  out += fmt::format("job {} {} {} {}\n", number(job), attempt, parameters.size(), stdin_size.count);
  out += parameters;
}

// Takes a decimal number, and the space after it if more follows, off the front of a line.
inline std::optional<std::uint64_t> take_number(std::string_view& line) {
  std::uint64_t value = 0;
  const auto [end, failure] = std::from_chars(line.begin(), line.end(), value);
  if (failure != std::errc()) return std::nullopt;
  line = {end, line.end()};
  if (line.size() > 1 && line.front() == ' ') line.remove_prefix(1);
  return value;
}

struct Reply {
  enum class Kind : std::uint8_t { out, err, done, failed };
  Kind kind = Kind::done;
  // out, err: the next piece of that stream, within the input. failed: the whole reason, not yet printable.
  std::string_view bytes;
  // done: from 0 to 255.
  int exit_code = 0;
};

// Reads one process's replies, in pieces of any size, and holds no more than a line or a failure's reason.
class ReplyReader {
 public:
  // Names the job that was just sent, whose replies come next.
  void expect(JobId job) { job_ = job; }

  // False while the process is starting: if it ends then, it failed to start.
  [[nodiscard]] bool ready() const { return ready_; }

  // Takes the next reply off the front of `in`; gives nothing once `in` is used up. Throws Code::invalid, with a
  // printable message for the job's record, if the process broke the protocol.
  std::optional<Reply> next(std::string_view& in) {
    while (!in.empty()) {
      if (!job_) throw violation("sent more after it had ended its job:", in);
      const auto reply = remaining_ > 0 ? take_bytes(in) : take_line(in);
      if (reply) return reply;
    }
    return std::nullopt;
  }

 private:
  static Error violation(std::string_view what, std::string_view sent) {
    return error(Code::invalid, "the plugin broke the resident protocol: it {} {}", what,
                 quoted(sent.substr(0, max_line)));
  }

  std::optional<Reply> take_bytes(std::string_view& in) {
    const auto piece = in.substr(0, remaining_);
    in.remove_prefix(piece.size());
    remaining_ -= piece.size();
    if (kind_ != Reply::Kind::failed) return Reply{kind_, piece};
    failure_ += piece;
    if (remaining_ > 0) return std::nullopt;
    job_.reset();
    return Reply{kind_, failure_};
  }

  std::optional<Reply> take_line(std::string_view& in) {
    const auto window = in.substr(0, max_line + 1 - line_.size());
    const auto end = window.find('\n');
    line_ += window.substr(0, end);
    in.remove_prefix(end == std::string_view::npos ? window.size() : end + 1);
    if (line_.size() > max_line) throw violation("sent a line that is too long:", line_);
    if (end == std::string_view::npos) return std::nullopt;
    const auto reply = ready_ ? read_answer(line_) : read_greeting(line_);
    line_.clear();
    return reply;
  }

  std::optional<Reply> read_greeting(std::string_view line) {
    if (line == ready_line) {
      ready_ = true;
    } else if (!begin_bytes(line, "fail ", Reply::Kind::failed) || remaining_ == 0 || remaining_ > max_failure_size) {
      throw violation(R"(must begin with "ready 1", but sent)", line);
    }
    return std::nullopt;
  }

  std::optional<Reply> read_answer(std::string_view line) {
    if (begin_bytes(line, "out ", Reply::Kind::out) || begin_bytes(line, "err ", Reply::Kind::err)) return std::nullopt;
    constexpr std::string_view done = "done ";
    auto rest = line.starts_with(done) ? line.substr(done.size()) : std::string_view();
    const auto job = take_number(rest);
    const auto exit_code = take_number(rest);
    if (!job || !exit_code || *exit_code > 255 || !rest.empty()) {
      throw violation(R"(must send "out SIZE", "err SIZE" or "done ID EXIT_CODE", but sent)", line);
    }
    if (static_cast<JobId>(*job) != job_) throw violation("answered for another job:", line);
    job_.reset();
    return Reply{.exit_code = static_cast<int>(*exit_code)};
  }

  bool begin_bytes(std::string_view line, std::string_view word, Reply::Kind kind) {
    if (!line.starts_with(word)) return false;
    line.remove_prefix(word.size());
    const auto size = take_number(line);
    if (!size || !line.empty()) return false;
    kind_ = kind;
    remaining_ = *size;
    return true;
  }

  std::optional<JobId> job_;
  bool ready_ = false;
  std::string line_;
  std::string failure_;
  Reply::Kind kind_ = Reply::Kind::out;
  std::uint64_t remaining_ = 0;
};

}  // namespace cordon::resident
