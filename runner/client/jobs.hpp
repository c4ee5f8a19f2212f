// Calls on one job. Those that wait or stream carry on across a restart, and neither repeat nor lose a byte.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "runner/client/client.hpp"
#include "runner/client/job_draft.hpp"
#include "runner/client/record.hpp"

namespace cordon::client {

// Uploads the job's files and submits it, once, even if an answer is lost.
Record submit_job(Client& client, const JobDraft& job, WhenFull when_full);

Record get_job(Client& client, JobId id);
// An id as it is, or the job with that key.
JobId find_job(Client& client, const JobRef& job);
// The record, once the job has ended.
Record await_job(Client& client, JobId id);

// Whether one of the jobs has ended with this output, which a job that comes after it will get.
bool inherits(Client& client, std::span<const JobRef> after, std::string_view name);

// A finished job's log, from the record if it came with it.
void read_log(Client& client, const Record& record, Log log, const Sink& sink);

// Reads a finished job's outputs. Asked for them in their order, it gets the small ones many at a time.
class OutputReader {
 public:
  OutputReader(Client& client, const Record& record) : client_(client), record_(record) {}
  void read(const Output& output, const Sink& sink);

 private:
  void get_page(const std::string& from);

  Client& client_;
  const Record& record_;
  std::map<std::string, std::string, std::less<>> page_;
};

// Both logs of a job as they are written. A new attempt is announced on stderr.
class JobFollower {
 public:
  using Listener = std::function<void(Log, std::string_view)>;

  // With no id, the job is the one that submit() is given.
  JobFollower(JobId id, Listener listener) : id_(id), listener_(std::move(listener)) {}

  // As submit_job(), but it follows the job in the same request. `submitted` is called with its first record.
  void submit(Client& client, const JobDraft& job, WhenFull when_full,
              const std::function<void(const Record&)>& submitted);

  // Returns when the job has ended. After Stopped, it can be called again.
  Record follow(Client& client);

 private:
  Request request_rest();
  void feed(std::string_view bytes);
  void take(std::string_view piece);

  JobId id_;
  Listener listener_;
  std::function<void(const Record&)> submitted_;
  std::int64_t attempt_ = 0;
  std::array<std::size_t, 2> received_{};
  // The frame that is arriving. `partial_` holds its head, or the body of one that is no log.
  std::string kind_;
  std::size_t missing_ = 0;
  std::string partial_;
  std::optional<Record> record_;
};

}  // namespace cordon::client
