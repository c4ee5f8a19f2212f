// Follows one job to its end, also across a restart of the supervisor, and prints its logs as they are written.
// It says on stderr when the job starts again and, on a terminal, why the job is waiting.
#pragma once

#include <array>
#include <functional>

#include "runner/client/attempt_printer.hpp"
#include "runner/client/jobs.hpp"

namespace cordon::client {

class JobFollower {
 public:
  // The job's log that goes to each of the client's streams.
  struct Logs {
    std::optional<Log> to_stdout;
    std::optional<Log> to_stderr;
  };

  // With no id, the job is the one that submit() is given.
  JobFollower(JobId id, Logs logs);
  JobFollower(const JobFollower&) = delete;
  ~JobFollower();

  // As submit_job(), but it follows the job in the same request. `submitted` is called with the job's first record.
  void submit(Client& client, const JobDraft& job, WhenFull when_full,
              const std::function<void(const Record&)>& submitted);

  // Returns when the job has ended. After Stopped, it can be called again.
  Record follow(Client& client);

  // Set if stdout does not hold the last attempt's log, because an interrupted attempt had printed something else.
  [[nodiscard]] std::optional<Error> stdout_failure() const;

 private:
  [[nodiscard]] std::string stream_parameters() const;
  Request request_rest();
  void feed(std::string_view bytes);
  void print(Log log, std::string_view bytes);
  void on_frame(std::string_view kind, std::string_view bytes);
  void show_waiting(std::string_view cause) const;

  JobId id_;
  Logs logs_;
  // Not set for a terminal, which shows every attempt.
  std::optional<AttemptPrinter> printer_;
  std::size_t terminal_width_;
  std::function<void(const Record&)> submitted_;
  std::int64_t attempt_ = 0;
  std::int64_t last_retried_ = 0;
  std::array<std::size_t, 2> received_{};
  // The frame that is arriving. `partial_` holds its head, or its body if it is no log.
  std::string kind_;
  std::size_t missing_ = 0;
  std::string partial_;
  std::optional<Record> record_;
};

}  // namespace cordon::client
