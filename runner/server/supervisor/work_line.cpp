#include "runner/server/supervisor/work_line.hpp"

#include <boost/asio/post.hpp>

namespace cordon {

struct WorkLine::State {
  State(Loop& main_loop, HelperThreads& helpers) : loop(main_loop), threads(helpers), shortened(main_loop) {}

  // Goes straight on to the next piece, but to the back of the pool's queue now and then, for the other users.
  static void serve(std::shared_ptr<State> self) {
    constexpr int most_in_a_row = 8;
    std::unique_lock lock(self->mutex);
    for (int done = 0; done < most_in_a_row && !self->pieces.empty(); ++done) {
      auto failure = self->failure;
      const auto work = std::move(self->pieces.front());
      lock.unlock();
      try {
        if (!failure) work();
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      self->failure = failure;
      self->pieces.pop_front();
      if (!self->pieces.empty()) asio::post(self->loop, [self] { self->shortened.raise(); });
    }
    const bool more = !self->pieces.empty();
    lock.unlock();
    if (more) return start(std::move(self));
    // The last owner must be on the loop, like the signal.
    Loop& loop = self->loop;
    asio::post(loop, [owner = std::move(self)] { owner->shortened.raise(); });
  }

  static void start(std::shared_ptr<State> self) {
    HelperThreads& threads = self->threads;
    threads.post([owner = std::move(self)](store::Database&) mutable { serve(std::move(owner)); });
  }

  Loop& loop;
  HelperThreads& threads;
  Signal shortened;
  std::mutex mutex;
  // The first is under way.
  std::deque<std::function<void()>> pieces;
  std::exception_ptr failure;
};

WorkLine::WorkLine(Loop& loop, HelperThreads& threads) : state_(std::make_shared<State>(loop, threads)) {}

void WorkLine::add(std::function<void()> work) {
  const std::scoped_lock lock(state_->mutex);
  state_->pieces.push_back(std::move(work));
  if (state_->pieces.size() == 1) State::start(state_);
}

Task<> WorkLine::shorten_to(std::size_t length) {
  const auto is_short = [&] {
    const std::scoped_lock lock(state_->mutex);
    if (state_->failure) std::rethrow_exception(state_->failure);
    return state_->pieces.size() <= length;
  };
  while (!is_short()) co_await state_->shortened.wait();
}

}  // namespace cordon
