// The few ways in which the loop's coroutines wait for each other. Nothing here is for other threads.
//
// GCC 12 mishandles co_await beside && or ||, and temporaries with destructors in its operand. So it stands alone,
// lambdas there capture by reference, and aggregates are named before they are passed.
#pragma once

#include <list>
#include <map>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/units.hpp"

namespace cordon {

namespace asio = boost::asio;
using Loop = asio::io_context;
template <class T = void>
using Task = asio::awaitable<T>;

// Runs a task on its own. If it throws, the supervisor ends.
void detach(Loop& loop, Task<> task);

// A flag that one coroutine waits for.
class Signal {
 public:
  explicit Signal(Loop& loop) : timer_(loop) {}

  void raise();
  // Lowers the flag, and says whether it was raised in time.
  Task<bool> wait(Instant until = Instant::max());

 private:
  asio::steady_timer timer_;
  bool raised_ = false;
};

Task<> sleep(Loop& loop, Duration time);

// Lets a few coroutines through at a time, in order.
class AsyncSemaphore {
 public:
  class Pass {
   public:
    explicit Pass(AsyncSemaphore* owner) : owner_(owner) {}
    Pass(Pass&& other) noexcept : owner_(std::exchange(other.owner_, nullptr)) {}
    ~Pass();

   private:
    AsyncSemaphore* owner_;
  };

  AsyncSemaphore(Loop& loop, int places) : loop_(loop), free_(places) {}
  Task<Pass> enter();

 private:
  Loop& loop_;
  int free_;
  std::list<Signal*> waiting_;
};

enum class Topic { job_end, job_output, batch, service, commit };

// Raises signals when something that they watch has changed. Start watching before reading, or a change is missed.
class Watchers {
  using Key = std::pair<Topic, std::int64_t>;
  using Registry = std::multimap<Key, Signal*>;

 public:
  class Watch {
   public:
    Watch(Watchers& owner, Topic topic, std::int64_t subject, Signal& signal)
        : registry_(owner.registry_), entry_(registry_.emplace(Key(topic, subject), &signal)) {}
    Watch(const Watch&) = delete;
    ~Watch() { registry_.erase(entry_); }

   private:
    Registry& registry_;
    Registry::iterator entry_;
  };

  void notify(Topic topic, std::int64_t subject = 0);
  void notify_all();
  [[nodiscard]] bool has(Topic topic, std::int64_t subject) const { return registry_.contains({topic, subject}); }

  // Names that collide only cause a needless look.
  static std::int64_t subject_of(std::string_view name) {
    return static_cast<std::int64_t>(std::hash<std::string_view>()(name));
  }

 private:
  Registry registry_;
};

}  // namespace cordon
