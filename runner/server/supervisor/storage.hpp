// The store as the loop sees it: every read and write happens on another thread.
#pragma once

#include <functional>
#include <optional>

#include "runner/server/supervisor/helper_threads.hpp"
#include "store/state_folder.hpp"
#include "store/writer.hpp"

namespace cordon {

class Storage {
 public:
  using Observer = std::function<void(const store::Changes&)>;

  Storage(Loop& loop, store::StatePaths paths);

  // Recovers from a crash and tells the observer what is stored. From then on it hears of each commit, on the loop and
  // before whoever wrote does.
  void start(Observer observer);
  // Waits for the threads, and closes the database.
  void close();

  // Returns once the change is on disk. Rethrows what `apply` threw.
  Task<> write(std::function<void(store::Transaction&)> apply, store::Purpose purpose = store::Purpose::request);
  // The same with a callback, which is called on the loop.
  void submit(store::Write write);
  // The observer has heard of every write.
  [[nodiscard]] bool idle() const { return writes_ == 0; }
  // While idle: an id after `last`, for the job that the next write admits.
  [[nodiscard]] JobId next_job_id(JobId last) const;
  // From then on no other job gets it, even if that write fails. For any thread.
  void take_job_id(JobId id) { transaction_->taken_job_id = id; }

  // Apart, so that neither clients' queries nor large files hold up the next job.
  HelperThreads& loaders() { return *loaders_; }
  HelperThreads& readers() { return *readers_; }
  HelperThreads& files() { return *files_; }

  // A new name in the staging folder.
  std::filesystem::path stage(std::string_view purpose);
  // Deletes a staged file or folder, in the background.
  void discard(std::filesystem::path staged);

  [[nodiscard]] const store::StatePaths& paths() const { return paths_; }

 private:
  Loop& loop_;
  store::StatePaths paths_;
  std::uint64_t staged_ = 0;
  std::size_t writes_ = 0;
  Observer observer_;
  std::optional<store::Transaction> transaction_;
  std::optional<store::Writer> writer_;
  std::optional<HelperThreads> loaders_;
  std::optional<HelperThreads> readers_;
  std::optional<HelperThreads> files_;
};

}  // namespace cordon
