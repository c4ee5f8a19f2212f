#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/thread_pool.hpp>

#include "runner/server/supervisor/async.hpp"
#include "store/database.hpp"

namespace cordon {

// Work under way on another thread, which the loop can wait for. It must own what it uses, unless it is waited for.
class Future {
 public:
  Future(Loop& loop, const asio::any_io_executor& executor, std::function<void()> work);
  // Rethrows what the work threw. Call it once.
  [[nodiscard]] Task<> wait() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// The calling thread's reading connection to the database, opened at first use.
store::Database& thread_connection(const std::filesystem::path& database);
void close_thread_connection();

// Threads for work that would block the loop. Their queue is bounded by its users: a client connection, and a worker,
// has only a few pieces of work under way.
class HelperThreads {
 public:
  using Work = std::function<void(store::Database&)>;

  HelperThreads(Loop& loop, std::filesystem::path database, std::size_t count)
      : loop_(loop), database_(std::move(database)), pool_(count) {}
  // Finishes the work that it has.
  ~HelperThreads() { pool_.join(); }

  // Both calls rethrow what the work throws. Everything that `read` does sees one state of the database.
  Task<> run(Work work);
  Task<> read(Work work);
  asio::any_io_executor executor() { return pool_.get_executor(); }

 private:
  Loop& loop_;
  std::filesystem::path database_;
  asio::thread_pool pool_;
};

}  // namespace cordon
