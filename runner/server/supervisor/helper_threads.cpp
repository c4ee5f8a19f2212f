#include "runner/server/supervisor/helper_threads.hpp"

#include <boost/asio/post.hpp>

namespace cordon {
namespace {

thread_local std::optional<store::Database> own_connection;

}  // namespace

struct Future::State {
  explicit State(Loop& loop) : done(loop) {}

  Signal done;
  std::exception_ptr failure;
};

Future::Future(Loop& loop, const asio::any_io_executor& executor, std::function<void()> work)
    : state_(std::make_shared<State>(loop)) {
  asio::post(executor, [&loop, state = state_, work = std::move(work)]() mutable {
    try {
      std::exchange(work, nullptr)();
    } catch (...) {
      state->failure = std::current_exception();
    }
    // The signal's last owner must be on the loop.
    asio::post(loop, [owner = std::move(state)] { owner->done.raise(); });
  });
}

Task<> Future::wait() const {
  co_await state_->done.wait();
  if (state_->failure) std::rethrow_exception(state_->failure);
}

store::Database& thread_connection(const std::filesystem::path& database) {
  return own_connection ? *own_connection : own_connection.emplace(database, store::Access::read);
}

void close_thread_connection() { own_connection.reset(); }

Task<> HelperThreads::run(Work work) {
  const Future future(loop_, executor(), [&] { work(thread_connection(database_)); });
  co_await future.wait();
}

Task<> HelperThreads::read(Work work) {
  return run([work = std::move(work)](store::Database& db) {
    const store::Snapshot snapshot(db);
    work(db);
  });
}

}  // namespace cordon
