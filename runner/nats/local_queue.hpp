// One tenant's fleet jobs on this host's supervisor. They form one batch, which stays open.
#pragma once

#include <set>

#include "runner/client/batches.hpp"

namespace cordon::nats {

// What the supervisor offers the tenant.
struct LocalRoom {
  std::int64_t workers = 0;
  std::int64_t max_running = 0;
  std::int64_t max_queued = 0;
  std::optional<Bytes> max_storage;
  // The supervisor is not paused, draining or shutting down.
  bool is_open = false;
};

// Every call throws the supervisor's Error.
class LocalQueue {
 public:
  LocalQueue(client::Client& supervisor, std::string tenant) : supervisor_(supervisor), tenant_(std::move(tenant)) {}

  // Opens the batch, whose results are read from now on.
  void attach();
  void read_room();
  BulkAdmitted submit(std::string_view lines);
  // The records of the jobs that have ended since the last call.
  std::vector<client::Record> take_results();
  // The queued jobs that have never run, oldest first, among these and the jobs that were here at attach().
  std::vector<JobId> unstarted_among(std::vector<JobId> ids);
  // Cancels those of the jobs that have still never started.
  void recall(std::span<const JobId> ids);
  void act(client::Action action, std::span<const JobId> ids);
  // Whether the removed job of this line had been cancelled.
  bool was_cancelled(std::string_view line);

  // The batch's counts at the last call, with the jobs submitted since.
  [[nodiscard]] const Counts& counts() const { return batch_.counts; }
  // The queued jobs that wait for a worker, and not for a retry.
  [[nodiscard]] std::int64_t waiting() const { return std::max<std::int64_t>(counts()[State::queued] - retrying_, 0); }
  [[nodiscard]] bool has_retries() const { return retrying_ > 0; }
  [[nodiscard]] const LocalRoom& room() const { return room_; }
  [[nodiscard]] const std::string& tenant() const { return tenant_; }
  // A client that acts for the tenant, until another queue is used.
  client::Client& client();

 private:
  client::Client& supervisor_;
  std::string tenant_;
  client::BatchState batch_;
  std::set<JobId> inherited_;
  std::int64_t retrying_ = 0;
  LocalRoom room_;
};

}  // namespace cordon::nats
