#pragma once

#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "runner/server/supervisor/async.hpp"
#include "store/database.hpp"

namespace cordon {

// Threads for work that would block the loop. Each has its own reading connection to the database. Their queue is
// bounded by its users: a client connection, and a worker, has at most two pieces of work under way.
class HelperThreads {
 public:
  using Work = std::function<void(store::Database&)>;

  HelperThreads(Loop& loop, const std::filesystem::path& database, int count);
  // Finishes the work that it has.
  ~HelperThreads();

  // These rethrow what the work throws. Everything that `read` does sees one state of the database.
  Task<> run(Work work);
  Task<> read(Work work);
  // For work that nobody waits for, and that throws nothing.
  void post(Work work);

 private:
  void serve(store::Database& db);

  Loop& loop_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Work> waiting_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace cordon
