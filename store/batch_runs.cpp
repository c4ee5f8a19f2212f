#include "store/batch_runs.hpp"

#include <algorithm>

#include "store/batch_lines.hpp"

namespace cordon::store {
namespace {

// Runs count towards no quota, so their number needs a bound of its own.
constexpr std::int64_t most_open_runs = 1000;

struct RunRow {
  RunId id{};
  std::string name;
  std::string source;
};

struct OpenRun : RunRow {
  bool is_abandoned = false;
};

std::vector<OpenRun> open_runs(Database& db, BatchId batch, const BatchRun& asking) {
  const auto connected = asking.connected();
  std::vector<OpenRun> runs;
  for (const auto& row : db.all<RunRow>("SELECT id, name, source FROM batch_runs WHERE batch = ?", batch)) {
    runs.push_back(
        {row, !row.source.empty() && row.name != asking.name && std::ranges::count(connected, row.name) == 0});
  }
  return runs;
}

void delete_run(Transaction& tx, RunId id) { tx.db.run("DELETE FROM batch_runs WHERE id = ?", id); }

}  // namespace

void start_run(Transaction& tx, BatchId batch, const BatchRun& run) {
  // A client without a run may only be creating the batch for others, so its run begins with its first jobs.
  bool begins = !run.name.empty();
  for (const auto& row : open_runs(tx.db, batch, run)) {
    if (row.name != run.name && !(row.source == run.source && row.is_abandoned)) continue;
    delete_run(tx, row.id);
    begins = true;
  }
  if (begins) join_run(tx, batch, run);
}

RunId join_run(Transaction& tx, BatchId batch, const BatchRun& run) {
  if (const auto id = tx.db.one<RunId>("SELECT id FROM batch_runs WHERE batch = ? AND name = ?", batch, run.name))
    return *id;
  if (tx.db.one<std::int64_t>("SELECT count(*) FROM batch_runs WHERE batch = ?", batch) >= most_open_runs) {
    throw error(Code::too_large,
                "batch {} has {} runs that have not sent their last job; end some, or cancel the batch",
                quoted(tx.batch(batch).name), most_open_runs);
  }
  return tx.db
      .all<RunId>("INSERT INTO batch_runs (batch, name, source) VALUES (?, ?, ?) RETURNING id", batch, run.name,
                  run.source)
      .front();
}

std::vector<RunId> live_runs(Database& db, BatchId batch, const BatchRun& asking) {
  std::vector<RunId> ids;
  for (const auto& row : open_runs(db, batch, asking)) {
    if (!row.is_abandoned) ids.push_back(row.id);
  }
  return ids;
}

bool end_run(Transaction& tx, BatchId batch, const BatchRun& run) {
  const auto rows = open_runs(tx.db, batch, run);
  if (const auto own = std::ranges::find(rows, run.name, &RunRow::name); own != rows.end()) {
    supersede_edited_lines(tx, batch, own->id, own->source);
  }
  bool is_last = true;
  for (const auto& row : rows) {
    // A client that names no run asks for the batch to be closed, which only a live run prevents.
    const bool is_replaced = row.is_abandoned && (run.name.empty() || !has_lines(tx.db, batch, row.id, row.source));
    if (row.name == run.name || is_replaced) {
      delete_run(tx, row.id);
    } else {
      is_last = false;
    }
  }
  return is_last;
}

std::vector<std::string> runs_with_source(Database& db, BatchId batch) {
  return db.all<std::string>("SELECT name FROM batch_runs WHERE batch = ? AND source != ''", batch);
}

void end_all_runs(Transaction& tx, BatchId batch) { tx.db.run("DELETE FROM batch_runs WHERE batch = ?", batch); }

}  // namespace cordon::store
