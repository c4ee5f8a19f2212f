// Reads what the store knows about a job: for its record, its logs and outputs, and to run it.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/database.hpp"
#include "store/rows.hpp"

namespace cordon::store {

struct StoredFile {
  std::string name;
  FileKind kind{};
  FileId file{};
  Bytes size;
  bool spooled = false;
};

// The three last are JSON, or empty for none.
struct Description {
  std::string key;
  std::string item;
  std::string command;
  std::string params;
  std::string labels;
};

struct Record {
  JobRow job;
  std::string tenant;
  std::string batch;
  Description description;
  // Only of a finished job.
  std::optional<Ending> ending;
  std::vector<StoredFile> outputs;
};

// Remembers names, so it lives for one snapshot.
class RecordReader {
 public:
  explicit RecordReader(Database& db) : db_(db) {}
  Record read(JobRow job);

 private:
  Database& db_;
  std::map<TenantId, std::string> tenants_;
  std::map<BatchId, std::string> batches_;
};

// Oldest first.
std::vector<Ending> read_attempts(Database& db, const JobRow& job);

// The bytes of the logs that are not files.
struct InlineLogs {
  std::string out;
  std::string err;
};
InlineLogs read_inline_logs(Database& db, EndingId ending);

// Sorted by name.
std::vector<StoredFile> read_job_files(Database& db, JobId job, FileRole role);
// Its own and the outputs of the jobs that it comes after, by name. Names may collide.
std::vector<StoredFile> read_inputs(Database& db, JobId job);
// The next outputs of up to inline_file_limit, by name, starting at that one.
std::vector<StoredFile> read_small_outputs(Database& db, JobId job, const std::string& from, std::size_t limit);
std::optional<StoredFile> find_output(Database& db, JobId job, const std::string& name);
// Loads a small file, and names a large one.
Content read_content(Database& db, const std::filesystem::path& spool, const StoredFile& file);

struct RunnableJob {
  std::int64_t generation = 0;
  std::int64_t attempts = 0;
  bool has_files = false;
  std::string command;
  std::string params;
  std::string spec;
};
std::optional<RunnableJob> read_runnable(Database& db, JobId job);

}  // namespace cordon::store
