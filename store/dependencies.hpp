// The edges between a job and what it waits for. They keep the child's `blockers` and `broken` counts right, and leave
// its change of state to the transitions.
#pragma once

#include <vector>

#include "store/transaction.hpp"

namespace cordon::store {

enum class Needs { ending, success };

// For a child that is not yet inserted.
void depend_on_job(Transaction& tx, JobRow& child, const JobRow& parent, Needs needs);
void depend_on_batch(Transaction& tx, JobRow& child, const Batch& batch);

// Whether a new job in `batch` that waits for these would, through them, wait for its own batch.
bool would_wait_for_itself(Database& db, BatchId batch, const std::vector<JobId>& jobs,
                           const std::vector<BatchId>& batches);

// Each returns the children whose counts it changed, not yet saved.
std::vector<JobRow> parent_ended(Transaction& tx, const JobRow& parent);
std::vector<JobRow> parent_retried(Transaction& tx, JobId parent);
std::vector<JobRow> batch_ended(Transaction& tx, BatchId batch);

// A failed or cancelled job that this one needs.
JobId broken_parent(Database& db, JobId child);
// For people: "job 7 to succeed, and 2 more".
std::string describe_blockers(Database& db, const JobRow& child);
// Whether a job that may still run has this one's outputs as inputs.
bool has_dependents(Database& db, JobId parent);
// For a job that will never run again. The outputs of removed parents go with their last dependent.
void forget_dependencies(Transaction& tx, const JobRow& child);

}  // namespace cordon::store
