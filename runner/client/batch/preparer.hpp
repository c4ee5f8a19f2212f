// Reads and hashes the next jobs on a thread of its own, while the supervisor works on the last ones.
// A group is whatever has become ready meanwhile: one line of a slow pipe, or a full request from a file.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "runner/client/batch/job_source.hpp"
#include "runner/client/digest_map.hpp"

namespace cordon::batch {

struct PreparedJob {
  std::size_t index = 0;
  std::size_t line = 0;
  // With its item.
  std::string json;
  // Only for a job with files.
  std::string item;
  std::vector<client::LocalFilePtr> files;
  // The size of those that no recent job had.
  Bytes new_bytes;
  bool has_outputs = false;
  // The batch has this job from an earlier run, so its files need no upload.
  bool is_known = false;
};

struct Group {
  std::vector<PreparedJob> jobs;
  bool is_last = false;
};

class Preparer {
 public:
  struct Options {
    // An item is then the job's digest and occurrence, which a later run finds again. Else it is a counter.
    bool resumable = false;
    // Gives only full groups, so that a short file goes in whole or not at all.
    bool gather = false;
  };

  Preparer(JobSource& source, Options options);
  // The source's stop flag must be raised first, unless it has ended.
  ~Preparer();

  // Waits for at least one job, or the end; the group is empty if the limit passes first.
  // Throws the source's error after the jobs before it.
  Group take(Duration limit);

 private:
  void work();
  PreparedJob prepare(const SourceJob& job);
  Bytes identify(client::LocalFile& file);
  std::string item_of(std::string_view json);
  bool offer(PreparedJob job);

  JobSource& source_;
  Options options_;
  std::size_t prepared_ = 0;
  client::DigestMap occurrences_;
  std::unordered_map<std::string, std::string> ids_by_version_;

  std::mutex mutex_;
  std::condition_variable changed_;
  struct Filling {
    std::vector<PreparedJob> jobs;
    Bytes json;
    Bytes files;
    bool is_full = false;
  } next_;
  bool ended_ = false;
  bool abandoned_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace cordon::batch
