// The jobs that one thread has submitted and another has yet to see end. Submitting waits while they are many.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "runner/client/batch/preparer.hpp"
#include "runner/client/batches.hpp"

namespace cordon::batch {

class PendingJobs {
 public:
  struct Entry {
    std::size_t index = 0;
    Bytes uploaded;
    bool skipped = false;
    // The job's key belongs to a job outside the batch.
    bool elsewhere = false;
  };

  // What the batch's results will not tell.
  struct Update {
    // Jobs that may have ended before their line was submitted.
    std::vector<JobId> to_look_up;
    std::size_t pending = 0;
    // The number of jobs, once the last is submitted.
    std::optional<std::size_t> total;
  };

  // For the submitting thread. The waits throw Stopped after close().
  void await_window();
  // Returns early when half of the pending jobs have ended.
  void await_progress(Duration limit);
  void begin_request();
  void end_request(std::span<const PreparedJob> jobs, std::span<const Admitted> admissions);
  void end_submitting();

  // For the collecting thread. Waits, up to the limit, while there is nothing to do.
  Update await_update(Duration limit);
  // Removes and returns the job's entries, one for each line that has it. A result can overtake the answer to its
  // submission, so this waits for a request that is under way.
  std::vector<Entry> take(JobId id);
  [[nodiscard]] std::vector<JobId> pending_ids();
  // `held` results wait for their turn to be printed.
  void note_progress(std::size_t held, std::size_t running);
  void close();

 private:
  [[nodiscard]] bool window_is_open() const;

  std::mutex mutex_;
  std::condition_variable for_submitter_;
  std::condition_variable for_collector_;
  std::unordered_multimap<JobId, Entry> pending_;
  Bytes pending_bytes_;
  Update update_;
  std::size_t admitted_ = 0;
  std::size_t held_ = 0;
  std::size_t running_ = 0;
  // Counts the beginnings and ends of requests, so it is odd while a request is under way.
  std::uint64_t request_marks_ = 0;
  bool submitting_ = true;
  bool closed_ = false;
};

}  // namespace cordon::batch
