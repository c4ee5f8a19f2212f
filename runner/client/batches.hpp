// Calls that submit many jobs, and those on a batch.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runner/client/record.hpp"
#include "runner/client/selection.hpp"

namespace cordon::client {

struct BatchLimits {
  std::optional<std::int64_t> max_running;
  std::optional<std::int64_t> max_failures;
};

struct BatchState {
  Counts counts;
  // Its last job has not been submitted.
  bool open = false;
  bool called_off = false;
  bool stopped = false;
  // Why its jobs cannot start until someone acts, or empty.
  std::string blocked;
  std::int64_t cursor = 0;
};

BatchState open_batch(Client& client, std::string_view name, const BatchLimits& limits);
BatchState get_batch(Client& client, std::string_view name);
// Whether each item has a job.
std::vector<bool> look_up_items(Client& client, std::string_view batch, std::span<const std::string_view> items);

struct BulkTarget {
  // Empty for none.
  std::string_view batch;
  // Closes the batch, if every job goes in.
  bool last = false;
};

// Every line needs an item or a key, since the request is sent again if its answer is lost.
BulkAdmitted submit_lines(Client& client, std::string_view lines, BulkTarget target = {});
// Throws the Error, with its line, of the first that the configuration refuses.
void check_lines(Client& client, std::string_view lines);

struct Results {
  std::vector<Record> records;
  BatchState batch;
};

struct ResultsQuery {
  std::int64_t after = 0;
  Duration wait{};
  // Small logs and outputs come with their records.
  bool with_contents = false;
};

Results read_results(Client& client, std::string_view batch, const ResultsQuery& query);

}  // namespace cordon::client
