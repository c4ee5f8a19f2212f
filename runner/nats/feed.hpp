// Turns a source's jobs into messages, on a thread of its own, since a pipe may keep it waiting.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "runner/client/batch/job_source.hpp"

namespace cordon::nats {

struct JobMessage {
  std::size_t index = 0;
  std::size_t line = 0;
  // The job's own, or one made for it.
  std::string key;
  // False if the key is new, so that nothing can be recorded under it.
  bool may_have_result = false;
  std::string digest;
  std::string message_id;
  std::string body;

  // Should the old one have been stored too, the key makes the second job a replay.
  void change_message_id();
};

class Feed {
 public:
  struct Options {
    std::string tenant;
    // Jobs without keys get the same ones whenever this is the same. Empty for new ones.
    std::string name;
    Bytes max_body;
    // Called when there is news.
    std::function<void()> wake;
  };

  // A file is checked whole, and its first fault thrown. `stop` must end the source's waits; the destructor raises it.
  Feed(batch::JobSource& source, client::StopFlag& stop, Options options);
  ~Feed();

  // Nothing if none is ready.
  std::optional<JobMessage> take();
  // Whether every job was taken, or all before a fault.
  [[nodiscard]] bool has_ended();
  [[nodiscard]] std::exception_ptr fault();
  // Known for a file.
  [[nodiscard]] std::optional<std::int64_t> total() const { return total_; }

 private:
  void read_all(const std::function<void(JobMessage)>& use);
  void run(const std::stop_token& closing);

  batch::JobSource& source_;
  client::StopFlag& stop_;
  Options options_;
  std::optional<std::int64_t> total_;
  std::mutex mutex_;
  std::condition_variable_any taken_;
  std::deque<JobMessage> ready_;
  Bytes ready_bytes_;
  bool read_to_end_ = false;
  std::exception_ptr fault_;
  std::jthread reader_;
};

}  // namespace cordon::nats
