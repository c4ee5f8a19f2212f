// One tenant's fleet jobs on this host's supervisor. They form one batch, which stays open.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "runner/client/batches.hpp"

namespace cordon::nats {

// What the supervisor offers the tenant.
struct LocalRoom {
  std::int64_t workers = 0;
  std::int64_t max_running = 0;
  std::int64_t max_queued = 0;
  std::optional<Bytes> max_storage;
  // Not paused, draining or shutting down.
  bool is_open = false;
};

struct QueuedJobs {
  // Oldest first.
  std::vector<JobId> unstarted;
  // Those that have run, and wait to run again.
  std::int64_t retrying = 0;
};

// Every call throws the supervisor's Error.
class LocalQueue {
 public:
  LocalQueue(client::Client& supervisor, std::string tenant) : supervisor_(supervisor), tenant_(std::move(tenant)) {}

  // Results are read from now on.
  void attach();
  LocalRoom room();
  BulkAdmitted submit(std::string_view lines);
  // Those that have ended since the last call.
  std::vector<client::Record> take_results();
  // Also among those that were here at attach().
  QueuedJobs queued_among(std::vector<JobId> ids);
  void act(client::Action action, std::span<const JobId> ids);
  // For a line whose job was removed.
  bool was_cancelled(std::string_view line);

  // As of the last look, with what was submitted since.
  [[nodiscard]] const Counts& counts() const { return batch_.counts; }
  // A client that acts for the tenant, until another queue is used.
  client::Client& client();

 private:
  client::Client& supervisor_;
  std::string tenant_;
  client::BatchState batch_;
  std::set<JobId> inherited_;
};

}  // namespace cordon::nats
