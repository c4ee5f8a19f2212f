// The store as the loop sees it: every read and write happens on another thread.
#pragma once

#include <functional>
#include <optional>

#include "runner/server/supervisor/helper_threads.hpp"
#include "store/recovery.hpp"
#include "store/state_folder.hpp"
#include "store/transitions.hpp"
#include "store/writer.hpp"

namespace cordon {

// Lets a coroutine wait for a write.
class AwaitedWrite {
 public:
  explicit AwaitedWrite(Loop& loop) : done_(loop) {}

  store::Write make(std::function<void(store::Transaction&)> apply, store::Purpose purpose);
  // Returns once the change is on disk. Rethrows what `apply` threw.
  Task<> wait();

 private:
  Signal done_;
  std::exception_ptr failure_;
};

class Storage {
 public:
  using Observer = std::function<void(const store::Changes&)>;

  Storage(Loop& loop, store::StatePaths paths);

  // Recovers from a crash and tells the observer what is stored. From then on it hears of each commit, on the loop and
  // before whoever wrote does.
  void start(store::LastStop stop, Observer observer);
  // Waits for the threads, and closes the database.
  void close();

  // For a write to which it does not matter whether a job has started; Supervisor::write() is for the others.
  Task<> write(std::function<void(store::Transaction&)> apply, store::Purpose purpose = store::Purpose::request);
  // As write(), with a callback that is called on the loop.
  void submit(store::Write write) { writer_->submit(std::move(write)); }
  // Reads on the calling thread. The loop may do so only for a few rows that a commit has just written, since those
  // are in memory.
  void read_here(const HelperThreads::Work& work) const;

  // Apart, so that neither clients' queries nor large files hold up the next job.
  HelperThreads& loaders() { return *loaders_; }
  HelperThreads& readers() { return *readers_; }
  HelperThreads& files() { return *files_; }

  // A new name in the staging folder.
  std::filesystem::path stage(std::string_view purpose);
  // Deletes a staged file or folder, in the background.
  void discard(std::filesystem::path staged);

  [[nodiscard]] store::ServiceClock clock() const { return transaction_->clock; }
  [[nodiscard]] const store::StatePaths& paths() const { return paths_; }

 private:
  Loop& loop_;
  store::StatePaths paths_;
  std::uint64_t staged_ = 0;
  // The last supervisor did not close the database.
  bool was_left_open_;
  Observer observer_;
  std::optional<store::Transaction> transaction_;
  std::optional<store::Writer> writer_;
  std::optional<HelperThreads> loaders_;
  std::optional<HelperThreads> readers_;
  std::optional<HelperThreads> files_;
};

}  // namespace cordon
