// The runs that are adding jobs to a batch. The batch stays open until the last of them has ended.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "store/transaction.hpp"

namespace cordon::store {

// Later runs have larger ids.
enum class RunId : std::int64_t {};

// A run, as a request names it.
struct BatchRun {
  // All clients that name no run share the run with the empty name.
  std::string name;
  // What the run reads its jobs from. A run with a source is abandoned while its client has no connection.
  std::string source;
  // Gives the names of the batch's runs whose clients have a connection at that moment.
  std::function<std::vector<std::string>()> connected = [] { return std::vector<std::string>(); };
};

// Begins the run anew, in place of the abandoned runs of its source.
void start_run(Transaction& tx, BatchId batch, const BatchRun& run);
// The run's id. A run that has not begun, or was taken for abandoned, begins here.
RunId join_run(Transaction& tx, BatchId batch, const BatchRun& run);
// The runs that have not ended, and are not abandoned.
std::vector<RunId> live_runs(Database& db, BatchId batch, const BatchRun& asking);
// Also ends the abandoned runs whose jobs other runs have taken over. True if no run is left.
bool end_run(Transaction& tx, BatchId batch, const BatchRun& run);
// The names of the batch's open runs that have a source.
std::vector<std::string> runs_with_source(Database& db, BatchId batch);
void end_all_runs(Transaction& tx, BatchId batch);

}  // namespace cordon::store
