// Follows a batch's results: fetches outputs, prints, and counts.
#pragma once

#include <optional>

#include "runner/client/batch/ledger.hpp"
#include "runner/client/batch/printer.hpp"
#include "runner/client/batch/summary.hpp"
#include "runner/client/output_folder.hpp"

namespace cordon::batch {

class Collector {
 public:
  struct Options {
    std::string batch;
    // Where this run's results start.
    std::int64_t cursor = 0;
    // The number of jobs, if it is known beforehand.
    std::optional<std::int64_t> total;
    Printer::Options printing;
    bool progress_bar = true;
    // Null to leave the outputs with the supervisor.
    client::OutputFolder* folder = nullptr;
  };

  Collector(client::Client& client, Ledger& ledger, Options options);

  // Returns when submitting has ended, and every job that went in has too.
  void collect_all();

  [[nodiscard]] const Summary& summary() const { return summary_; }
  // The exit status for the first output that could not be delivered, or 0.
  [[nodiscard]] int delivery_status() const;
  // Whether the batch reached its max_failures.
  [[nodiscard]] bool was_stopped() const { return batch_.stopped; }
  // Jobs that failed or were cancelled: the batch's own, and those outside it that its keys belong to.
  struct Unsuccessful {
    client::Counts own;
    std::vector<JobId> elsewhere;
  };
  [[nodiscard]] const Unsuccessful& unsuccessful() const { return unsuccessful_; }

 private:
  void read_results(Duration wait, std::size_t pending);
  void look_up(std::span<const JobId> ids);
  void deliver(std::span<const client::Record> records);
  void report(const client::Record& record, const Ledger::Entry& entry);
  void deliver_removed(JobId id);
  void fetch(const client::Record& record, bool skipped);

  client::Client& client_;
  Ledger& ledger_;
  Options options_;
  Printer printer_;
  Summary summary_;
  Unsuccessful unsuccessful_;
  client::BatchState batch_;
  Duration pause_{};
  std::optional<Code> delivery_failure_;
};

}  // namespace cordon::batch
