// The one thread that writes. Whatever arrives during one commit forms the next, so there is no timer.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "store/transaction.hpp"

namespace cordon::store {

enum class Purpose {
  // The write fails if the disk does.
  request,
  // As a request, but the write may use the last of the reserve.
  making_room,
  // Nobody could be told of a failure, so the write is tried until it is on disk.
  result,
};

struct Write {
  // `apply` runs again if a commit fails. It may throw an Error only before it has changed anything, or from
  // inside Transaction::atomically().
  std::function<void(Transaction&)> apply;
  // Called through Committed, with what `apply` or the commit threw.
  std::move_only_function<void(std::exception_ptr)> done;
  Purpose purpose = Purpose::request;
  std::exception_ptr failure;
};

struct Committed {
  // There are no changes if the commit failed.
  std::optional<Changes> changes;
  // What went wrong with the disk, if anything did.
  std::string trouble;
  std::vector<Write> writes;
};

class Writer {
 public:
  // `committed` is called on the writer's thread, in the order of the commits.
  Writer(Transaction& transaction, std::function<void(Committed)> committed);
  // Finishes the pending writes, trying each once more at most.
  ~Writer();

  void submit(Write write);

 private:
  void run();
  std::vector<Write> take_group();
  void commit(std::vector<Write> group);
  Changes apply_and_commit(std::vector<Write>& group);

  Transaction& transaction_;
  std::function<void(Committed)> committed_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Write> waiting_;
  bool stopping_ = false;
  // Results that the disk refused, in order. Only the writer's thread uses them.
  std::vector<Write> stuck_;
  std::thread thread_;
};

}  // namespace cordon::store
