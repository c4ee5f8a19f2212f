#include "runner/server/supervisor/storage.hpp"

#include <csignal>

#include <boost/asio/post.hpp>

#include "runner/server/supervisor/log.hpp"
#include "store/recovery.hpp"

namespace cordon {

Storage::Storage(Loop& loop, store::StatePaths paths)
    : loop_(loop), paths_(std::move(paths)), transaction_(std::in_place, paths_) {
  store::empty_staging(paths_);
}

void Storage::start(Observer observer) {
  observer_ = std::move(observer);
  store::recover(*transaction_, wall_now(), observer_);
  // The threads inherit this, so that a signal interrupts none of their calls.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  loaders_.emplace(loop_, paths_.database(), 2);
  readers_.emplace(loop_, paths_.database(), 3);
  files_.emplace(loop_, paths_.database(), 3);
  writer_.emplace(*transaction_, [this](store::Committed committed) {
    asio::post(loop_, [this, outcome = std::move(committed)]() mutable {
      if (!outcome.trouble.empty()) log::trouble(outcome.trouble);
      writes_ -= outcome.writes.size();
      if (outcome.changes) observer_(*outcome.changes);
      for (auto& write : outcome.writes) write.done(write.failure);
    });
  });
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Storage::close() {
  writer_.reset();
  loaders_.reset();
  readers_.reset();
  files_.reset();
  transaction_.reset();
}

void Storage::submit(store::Write write) {
  ++writes_;
  writer_->submit(std::move(write));
}

JobId Storage::next_job_id(JobId last) const {
  last = std::max(last, transaction_->taken_job_id.load());
  return store::next_id(last);
}

Task<> Storage::write(std::function<void(store::Transaction&)> apply, store::Purpose purpose) {
  Signal done(loop_);
  std::exception_ptr failure;
  submit({.apply = std::move(apply),
          .done =
              [&](std::exception_ptr thrown) {
                failure = std::move(thrown);
                done.raise();
              },
          .purpose = purpose});
  co_await done.wait();
  if (failure) std::rethrow_exception(failure);
}

std::filesystem::path Storage::stage(std::string_view purpose) {
  return paths_.staging() / fmt::format("{}-{}", purpose, ++staged_);
}

void Storage::discard(std::filesystem::path staged) {
  files().post([staged = std::move(staged)](store::Database&) {
    // What stays goes at the next start.
    std::error_code ignored;
    std::filesystem::remove_all(staged, ignored);
  });
}

}  // namespace cordon
