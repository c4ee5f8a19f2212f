#include "runner/server/supervisor/storage.hpp"

#include <boost/asio/post.hpp>

#include "runner/server/control/log.hpp"

namespace cordon {

store::Write AwaitedWrite::make(std::function<void(store::Transaction&)> apply, store::Purpose purpose) {
  const auto done = [this](std::exception_ptr thrown) {
    failure_ = std::move(thrown);
    done_.raise();
  };
  return {.apply = std::move(apply), .done = done, .purpose = purpose};
}

Task<> AwaitedWrite::wait() {
  co_await done_.wait();
  if (failure_) std::rethrow_exception(failure_);
}

Storage::Storage(Loop& loop, store::StatePaths paths)
    : loop_(loop),
      paths_(std::move(paths)),
      // SQLite deletes its log when the last connection closes.
      was_left_open_(std::filesystem::exists(paths_.database().string() + "-wal")),
      transaction_(std::in_place, paths_) {}

void Storage::start(store::LastStop stop, Observer observer) {
  observer_ = std::move(observer);
  if (transaction_->is_restored()) {
    log::warning(
        "the state folder is a restored backup: ids jump ahead, and its queued --at-most-once jobs fail as "
        "interrupted");
  }
  stop.database_left_open = was_left_open_;
  store::recover(*transaction_, clock().read(), stop, observer_);
  loaders_.emplace(loop_, paths_.database(), 2);
  readers_.emplace(loop_, paths_.database(), 3);
  files_.emplace(loop_, paths_.database(), 3);
  writer_.emplace(*transaction_, [this](store::Committed committed) {
    asio::post(loop_, [this, outcome = std::move(committed)]() mutable {
      if (!outcome.trouble.empty()) log::trouble(outcome.trouble);

      if (outcome.changes) observer_(*outcome.changes);
      for (auto& write : outcome.writes) write.done(write.failure);
    });
  });
}

void Storage::close() {
  // A commit saves a step of the wall clock, which the next supervisor would otherwise take for time that has passed.
  if (writer_) submit({.apply = [](store::Transaction&) {}, .done = [](const std::exception_ptr&) {}});
  writer_.reset();
  loaders_.reset();
  readers_.reset();
  files_.reset();
  close_thread_connection();
  transaction_.reset();
}

Task<> Storage::write(std::function<void(store::Transaction&)> apply, store::Purpose purpose) {
  AwaitedWrite awaited(loop_);
  submit(awaited.make(std::move(apply), purpose));
  co_await awaited.wait();
}

void Storage::read_here(const HelperThreads::Work& work) const {
  store::Database& db = thread_connection(paths_.database());
  const store::Snapshot snapshot(db);
  work(db);
}

std::filesystem::path Storage::stage(std::string_view purpose) {
  return paths_.staging() / fmt::format("{}-{}", purpose, ++staged_);
}

void Storage::discard(std::filesystem::path staged) {
  asio::post(files().executor(), [staged = std::move(staged)] {
    // What stays goes at the next start.
    std::error_code ignored;
    std::filesystem::remove_all(staged, ignored);
  });
}

}  // namespace cordon
