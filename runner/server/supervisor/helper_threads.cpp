#include "runner/server/supervisor/helper_threads.hpp"

#include <boost/asio/post.hpp>

namespace cordon {

HelperThreads::HelperThreads(Loop& loop, const std::filesystem::path& database, int count) : loop_(loop) {
  std::vector<std::unique_ptr<store::Database>> connections(static_cast<std::size_t>(count));
  for (auto& db : connections) db = std::make_unique<store::Database>(database, store::Access::read);
  for (auto& connection : connections) threads_.emplace_back([this, db = std::move(connection)] { serve(*db); });
}

HelperThreads::~HelperThreads() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  wake_.notify_all();
}

Task<> HelperThreads::run(Work work) {
  Signal done(loop_);
  std::exception_ptr failure;
  post([&](store::Database& db) {
    try {
      work(db);
    } catch (...) {
      failure = std::current_exception();
    }
    asio::post(loop_, [&] { done.raise(); });
  });
  co_await done.wait();
  if (failure) std::rethrow_exception(failure);
}

Task<> HelperThreads::read(Work work) {
  return run([work = std::move(work)](store::Database& db) {
    const store::Snapshot snapshot(db);
    work(db);
  });
}

void HelperThreads::post(Work work) {
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(work));
  }
  wake_.notify_one();
}

void HelperThreads::serve(store::Database& db) {
  for (;;) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const Work work = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    work(db);
  }
}

}  // namespace cordon
