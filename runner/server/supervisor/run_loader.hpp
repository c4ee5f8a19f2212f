// Turns granted jobs into orders for a worker. What reads the disk runs on a helper thread.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/server/scheduler/plan.hpp"
#include "runner/server/supervisor/settings.hpp"
#include "sandbox/protocol/wire.hpp"
#include "store/records.hpp"
#include "store/state_folder.hpp"

namespace cordon {

struct RunRequest {
  wire::Ticket ticket{};
  scheduling::Job job;
  std::optional<store::RunnableJob> uncommitted;
};

struct LoadedRun {
  enum class Verdict {
    run,
    // The job's turn is over.
    stale,
    // It cannot be started, for the reason in `failure`.
    failed,
    // Enough was loaded for now.
    postponed,
  };

  Verdict verdict = Verdict::postponed;
  std::string order;
  Outcome failure;
  std::int64_t attempt = 0;
  // These keep the versions that it runs on disk.
  std::shared_ptr<const plugins::Plugin> plugin;
  std::shared_ptr<const plugins::Snapshot> runtime;
  // A folder of inputs that were copied out of the database, to delete when the job ends.
  std::filesystem::path staged;
};

struct RunLoader {
  SharedSettings settings;
  store::StatePaths paths;
  scheduling::JobClass kind;
  Bytes free_disk;

  [[nodiscard]] bool needs_disk(const std::vector<RunRequest>& requests) const;
  // One for each request. The database may be null unless they need the disk.
  [[nodiscard]] std::vector<LoadedRun> load(store::Database* db, const std::vector<RunRequest>& requests) const;
};

}  // namespace cordon
