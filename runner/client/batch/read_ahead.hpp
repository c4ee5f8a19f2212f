// Reads and prepares a source's next jobs on a thread of its own, since a pipe or a large input takes its time.
// A group is whatever has become ready meanwhile: one line of a slow pipe, or a full request from a file.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "runner/client/batch/job_source.hpp"
#include "runner/protocol/api_limits.hpp"

namespace cordon::batch {

// A Job has its `json`, and `new_bytes`, the size of the files to upload for it.
template <class Job>
class ReadAhead {
 public:
  struct Group {
    std::vector<Job> jobs;
    bool is_last = false;
  };
  enum class Await { any_job, full_group };

  // `stop` must end the source's waits; the destructor raises it. `on_ready` is called when take() has something new.
  ReadAhead(
      JobSource& source, client::StopFlag& stop, std::function<Job(const SourceJob&)> prepare,
      std::function<void()> on_ready = [] {})
      : stop_(stop), on_ready_(std::move(on_ready)), thread_([this, &source, prepare](const std::stop_token& closing) {
          std::exception_ptr failure;
          try {
            for_each_job(source, [&](const SourceJob& job) { add(prepare(job), closing); });
          } catch (...) {
            failure = std::current_exception();
          }
          const std::lock_guard lock(mutex_);
          ended_ = true;
          failure_ = failure;
          announce();
        }) {}
  ~ReadAhead() { stop_.raise(); }

  // The group is empty if the limit passes first. Throws the source's error after the jobs before it.
  Group take(Duration limit, Await what = Await::any_job) {
    std::unique_lock lock(mutex_);
    const auto is_ready = [&] { return ended_ || (what == Await::full_group ? next_.is_full : !next_.jobs.empty()); };
    if (!is_ready() && (limit == 0s || !changed_.wait_for(lock, limit, is_ready))) return {};
    if (next_.jobs.empty() && failure_) std::rethrow_exception(failure_);
    changed_.notify_all();
    return {std::exchange(next_, {}).jobs, ended_ && !failure_};
  }

 private:
  // Jobs start once their group's files are uploaded.
  static constexpr Bytes most_file_bytes = 64_MiB;

  void add(Job job, const std::stop_token& closing) {
    const auto size = size_of(job.json) + Bytes{1};
    std::unique_lock lock(mutex_);
    if (next_.jobs.size() == max_bulk_lines || next_.json + size > max_job_size || next_.files > most_file_bytes) {
      next_.is_full = true;
      changed_.notify_all();
      changed_.wait(lock, closing, [&] { return next_.jobs.empty(); });
    }
    if (closing.stop_requested()) throw client::Stopped();
    next_.json += size;
    next_.files += job.new_bytes;
    next_.jobs.push_back(std::move(job));
    if (next_.jobs.size() == 1) announce();
  }

  void announce() {
    changed_.notify_all();
    on_ready_();
  }

  client::StopFlag& stop_;
  std::function<void()> on_ready_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  struct {
    std::vector<Job> jobs;
    Bytes json;
    Bytes files;
    bool is_full = false;
  } next_;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace cordon::batch
