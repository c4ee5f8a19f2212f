// Follows a batch's results, and passes those of this run's jobs to the report.
#pragma once

#include <functional>
#include <optional>

#include "runner/client/batch/pending_jobs.hpp"
#include "runner/client/batch/report.hpp"

namespace cordon::batch {

class Collector {
 public:
  struct Options {
    std::string batch;
    // Where this run's results start.
    std::int64_t cursor = 0;
    // The number of jobs, if it is known beforehand.
    std::optional<std::int64_t> total;
    bool progress_bar = true;
    // Whether the report needs the jobs' logs or outputs.
    bool with_contents = true;
    // Called with the index of each job whose program could not start, or exited with an error.
    std::function<void(std::size_t, JobId)> on_program_failure;
  };

  Collector(client::Client& client, PendingJobs& pending, Report& report, Options options)
      : client_(client),
        pending_(pending),
        report_(report),
        options_(std::move(options)),
        batch_{.cursor = options_.cursor} {}

  // Returns when submitting has ended, and every job that went in has too.
  void collect_all();

  // Whether the batch reached its max_failures.
  [[nodiscard]] bool was_stopped() const { return batch_.stopped; }
  // Jobs that failed or were cancelled: the batch's own, and those outside it that its keys belong to.
  struct Unsuccessful {
    Counts own;
    std::vector<JobId> elsewhere;
  };
  [[nodiscard]] const Unsuccessful& unsuccessful() const { return unsuccessful_; }

 private:
  void read_results(Duration wait, std::size_t pending);
  void look_up(std::span<const JobId> ids);
  void deliver(std::span<const client::Record> records);
  void count_and_print(const client::Record& record, const PendingJobs::Entry& entry);
  void deliver_removed(JobId id);

  client::Client& client_;
  PendingJobs& pending_;
  Report& report_;
  Options options_;
  Unsuccessful unsuccessful_;
  client::BatchState batch_;
  Duration pause_{};
};

}  // namespace cordon::batch
