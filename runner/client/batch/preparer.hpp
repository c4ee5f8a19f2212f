// Makes a source's jobs ready to submit: hashes their files, and gives each job its item.
#pragma once

#include <unordered_map>

#include "runner/client/batch/job_keys.hpp"
#include "runner/client/batch/job_source.hpp"

namespace cordon::batch {

struct PreparedJob {
  std::size_t index = 0;
  std::size_t line = 0;
  // The whole job, item included.
  std::string json;
  // Set only for a job with files.
  std::string item;
  std::vector<client::LocalFilePtr> files;
  // The size of the files that no recent job had.
  Bytes new_bytes;
  bool has_outputs = false;
  // The batch has this job from an earlier run, so its files need no upload.
  bool is_known = false;
};

class Preparer {
 public:
  // An item is a key that a later run finds again, or else a counter, which costs less.
  enum class Items { resumable, counted };
  explicit Preparer(Items items) : items_(items) {}

  PreparedJob prepare(const SourceJob& job);

 private:
  Bytes identify(client::LocalFile& file);

  Items items_;
  std::size_t prepared_ = 0;
  JobKeys keys_;
  std::unordered_map<std::string, std::string> ids_by_version_;
};

}  // namespace cordon::batch
