#include "runner/server/supervisor/async.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace cordon {

void detach(Loop& loop, Task<> task) {
  asio::co_spawn(loop, std::move(task), [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  });
}

void Signal::raise() {
  if (!std::exchange(raised_, true)) timer_.cancel();
}

Task<bool> Signal::wait(Instant until) {
  if (!raised_) {
    using Clock = asio::steady_timer::time_point;
    timer_.expires_at(until == Instant::max() ? Clock::max() : Clock(until));
    boost::system::error_code cancelled;
    co_await timer_.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
  }
  co_return std::exchange(raised_, false);
}

Task<> sleep(Loop& loop, Duration time) {
  Signal never(loop);
  co_await never.wait(steady_now() + time);
}

AsyncSemaphore::Pass::~Pass() {
  if (owner_ == nullptr) return;
  if (owner_->waiting_.empty()) {
    ++owner_->free_;
  } else {
    owner_->waiting_.front()->raise();
    owner_->waiting_.pop_front();
  }
}

Task<AsyncSemaphore::Pass> AsyncSemaphore::enter() {
  if (free_ > 0) {
    --free_;
  } else {
    Signal admitted(loop_);
    waiting_.push_back(&admitted);
    co_await admitted.wait();
  }
  co_return Pass(this);
}

void Watchers::notify(Topic topic, std::int64_t subject) {
  for (auto [each, end] = registry_.equal_range({topic, subject}); each != end; ++each) each->second->raise();
}

void Watchers::notify_all() {
  for (const auto& [key, signal] : registry_) signal->raise();
}

}  // namespace cordon
