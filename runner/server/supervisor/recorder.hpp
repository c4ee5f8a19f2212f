// The JobTracker's starts and results on their way to the store. They are written in groups, since a commit costs as
// much CPU as a small job. A job that starts and ends within one group is written once.
#pragma once

#include <list>
#include <vector>

#include "runner/server/scheduler/plan.hpp"
#include "sandbox/protocol/wire.hpp"
#include "store/transitions.hpp"
#include "store/writer.hpp"

namespace cordon {

class Recorder {
 public:
  using Start = store::Start;
  struct Result {
    store::Attempt attempt;
    scheduling::Slot slot = 0;
    wire::Ticket ticket{};
    // The ticket's staging folder holds the attempt's large files.
    bool staged = false;
    // What may start no job until this result is committed.
    scheduling::Suspension suspension;
  };
  struct Starts {
    std::int64_t of_tenant = 0;
    std::int64_t in_pool = 0;
  };
  struct Callbacks {
    std::function<void(store::Write)> submit;
    std::function<void(const Result&)> committed;
  };

  explicit Recorder(Callbacks callbacks) : callbacks_(std::move(callbacks)) {}

  void started(const Start& start, const scheduling::JobClass& job_class);
  void finished(Result result);
  // For a job whose start was recorded first, and which then did not start.
  void returned(store::Generation generation);
  void expired(store::Generation generation);

  // Makes the open group due.
  void hurry() { due_ = Instant(); }
  // Returns when the open group is due, if it is not yet.
  Instant write_if_due(Instant now);
  void write_now();

  [[nodiscard]] bool has_start(JobId job) const;
  [[nodiscard]] bool has_results() const { return !open_.results.empty(); }
  // The starts in the groups that the writer has, including those that results imply.
  [[nodiscard]] std::vector<Start> uncommitted_starts() const;
  [[nodiscard]] Starts count_starts(const std::string& tenant, const std::string& pool) const;
  // Whether so much waits for the disk that no more jobs should start.
  [[nodiscard]] bool overloaded() const;
  [[nodiscard]] bool idle() const { return open_.weight == Bytes{} && writing_.empty(); }

 private:
  struct Group {
    std::vector<Result> results;
    std::vector<Start> starts;
    std::vector<store::Generation> returned;
    std::vector<store::Generation> expired;
    std::map<std::string, std::int64_t> starts_by_tenant;
    std::map<std::string, std::int64_t> starts_by_pool;
    Bytes weight;
  };

  void write(Group group);
  void salvage(Group group, const std::string& cause);

  Callbacks callbacks_;
  Group open_;
  Instant due_ = scheduling::never;
  std::list<Group> writing_;
};

}  // namespace cordon
