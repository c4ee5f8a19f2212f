#pragma once

#include <memory>

#include "runner/server/supervisor/helper_threads.hpp"

namespace cordon {

// Pieces of work that helper threads do in order, while the loop goes on. They must own what they use, since those
// that were added are still done after this has ended.
class WorkLine {
 public:
  WorkLine(Loop& loop, HelperThreads& threads);

  void add(std::function<void()> work);
  // Returns when no more than that many are unfinished. Rethrows the first failure; later pieces are skipped.
  Task<> shorten_to(std::size_t length);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace cordon
