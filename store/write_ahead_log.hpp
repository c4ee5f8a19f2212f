// The database's write-ahead log, and its checkpoints.
//
// Linux reports a failed sync once, and then treats the pages as written: they read back, but never reach the disk. So
// a second sync proves nothing, and whatever a failed one covered must be written again. A commit that is tried again
// does that by itself. This class does it for checkpoints, and for what an earlier process left in the log.
#pragma once

#include <string>

#include "store/database.hpp"

namespace cordon::store {

class WriteAheadLog {
 public:
  // Makes the commits in the log durable, and takes over checkpoints from SQLite.
  WriteAheadLog(Database& db, std::filesystem::path file);
  WriteAheadLog(const WriteAheadLog&) = delete;
  ~WriteAheadLog();

  enum class Space { enough, none };
  // Makes a checkpoint if one is due. Returns what went wrong with the disk since the last call, if anything did.
  std::string after_commit(Space space);
  // Copies the log into the database, and cuts it to nothing. False if readers or the disk prevent that.
  bool truncate() { return checkpoint(Checkpoint::truncate); }
  // Truncates after the next commit, and after later ones until that succeeds.
  void truncate_soon();
  [[nodiscard]] bool truncation_pending() const { return truncation_pending_; }
  [[nodiscard]] Bytes size() const;

 private:
  enum class Checkpoint { copy, truncate };
  bool checkpoint(Checkpoint kind);

  Database& db_;
  std::filesystem::path file_;
  int pages_ = 0;
  int pages_at_last_try_ = 0;
  bool truncation_pending_ = false;
  Instant size_checked_;
  std::string trouble_;
};

}  // namespace cordon::store
