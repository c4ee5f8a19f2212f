// Turns a source's jobs into messages, ahead of the sender.
#pragma once

#include "runner/client/batch/job_keys.hpp"
#include "runner/client/batch/read_ahead.hpp"

namespace cordon::nats {

struct JobMessage {
  // A message has no files to upload.
  static constexpr Bytes new_bytes{};

  std::size_t index = 0;
  std::size_t line = 0;
  // The job's own key, or one made for it.
  std::string key;
  // Only a key of the user's choice can belong to a different job.
  bool has_own_key = false;
  // False if the key is new, so that nothing can be recorded under it.
  bool may_have_result = false;
  std::string digest;
  std::string message_id;
  std::string json;

  // If the message was stored under its old id too, the key makes the second job a replay.
  void change_message_id();
};

class Feed {
 public:
  struct Options {
    std::string tenant;
    // Jobs without keys get the same keys whenever the name is the same. Empty for new keys.
    std::string name;
    Bytes max_body;
  };

  // A file is checked whole, and its first fault thrown. ReadAhead describes `stop` and `on_ready`.
  Feed(batch::JobSource& source, client::StopFlag& stop, Options options, std::function<void()> on_ready);

  // The next message, if one is ready.
  std::optional<JobMessage> take();
  // Whether every job was taken, or all before a fault.
  [[nodiscard]] bool has_ended() const { return fault_ || (group_.is_last && group_.jobs.empty()); }
  [[nodiscard]] std::exception_ptr fault() const { return fault_; }
  // The number of jobs, which is known for a file.
  [[nodiscard]] std::optional<std::int64_t> total() const { return total_; }

 private:
  JobMessage message_for(const batch::SourceJob& job);
  std::optional<std::int64_t> check_file(batch::JobSource& source);

  Options options_;
  batch::JobKeys keys_;
  std::optional<std::int64_t> total_;
  batch::ReadAhead<JobMessage> reader_;
  // The group's jobs are in reverse order.
  batch::ReadAhead<JobMessage>::Group group_;
  std::exception_ptr fault_;
};

}  // namespace cordon::nats
