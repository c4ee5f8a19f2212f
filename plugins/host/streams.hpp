// A job's stdin, stdout and stderr, as the library host gives them to a library.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace cordon::plugin_host {

struct Request {
  JobId job{};
  std::uint32_t attempt = 0;
  // The job's parameters, as a JSON object.
  std::string parameters;
};

class Streams {
 public:
  virtual ~Streams() = default;
  // Returns 0 at the end of stdin.
  virtual std::size_t read(std::span<char> buffer) = 0;
  virtual void write_out(std::string_view bytes) = 0;
  // Stderr is never buffered, so that it survives a crash.
  virtual void write_err(std::string_view bytes) = 0;
  virtual void flush() = 0;
};

// One job on the process's own streams. Descriptor 1 is kept for the job's stdout, and stderr takes its place.
class StandardStreams final : public Streams {
 public:
  StandardStreams();

  std::size_t read(std::span<char> buffer) override;
  void write_out(std::string_view bytes) override;
  void write_err(std::string_view bytes) override;
  void flush() override {}

 private:
  Fd out_;
};

// The process's side of the resident protocol.
class ResidentStreams final : public Streams {
 public:
  ResidentStreams();

  void announce_ready();
  void announce_failure(std::string_view why);
  // Returns nothing when the worker has no more jobs.
  std::optional<Request> next_job();
  void end_job(JobId job, int exit_code);

  std::size_t read(std::span<char> buffer) override;
  void write_out(std::string_view bytes) override;
  void write_err(std::string_view bytes) override;
  void flush() override;

 private:
  static constexpr std::size_t buffer_size = (64_KiB).size();

  // Up to `most` bytes, valid until the next call. Empty at end of file.
  std::string_view take(std::uint64_t most);
  std::string_view take_promised(std::uint64_t most);
  void add_frame(std::string_view kind, std::string_view bytes);
  void frame_stdout();

  std::array<char, buffer_size> received_{};
  std::string_view unread_;
  std::uint64_t stdin_left_ = 0;
  std::string stdout_;
  std::string unsent_;
};

}  // namespace cordon::plugin_host
