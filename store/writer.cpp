#include "store/writer.hpp"

#include <algorithm>

namespace cordon::store {
namespace {

constexpr std::size_t largest_group = 512;
constexpr Duration stuck_retry_interval = 250ms;

bool is_result(const Write& write) { return write.purpose == Purpose::result; }

}  // namespace

Writer::Writer(Transaction& transaction, std::function<void(Committed)> committed)
    : transaction_(transaction), committed_(std::move(committed)), thread_([this] { run(); }) {}

Writer::~Writer() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Writer::submit(Write write) {
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(write));
  }
  wake_.notify_one();
}

void Writer::run() {
  for (;;) {
    auto group = take_group();
    const bool idle = group.empty();
    if (stuck_.empty()) {
      if (!idle) commit(std::move(group));
    } else {
      // Requests go on their own, since one of them may make the room that the results need.
      const auto results = std::ranges::stable_partition(group, std::not_fn(is_result));
      auto retried = std::exchange(stuck_, {});
      std::ranges::move(results, std::back_inserter(retried));
      group.erase(results.begin(), results.end());
      if (!group.empty()) commit(std::move(group));
      commit(std::move(retried));
    }
    const std::scoped_lock lock(mutex_);
    if (stopping_ && waiting_.empty()) return;
  }
}

std::vector<Write> Writer::take_group() {
  std::unique_lock lock(mutex_);
  const auto has_work = [this] { return stopping_ || !waiting_.empty(); };
  stuck_.empty() ? wake_.wait(lock, has_work) : void(wake_.wait_for(lock, stuck_retry_interval, has_work));
  std::vector<Write> group;
  for (; !waiting_.empty() && group.size() < largest_group; waiting_.pop_front()) {
    group.push_back(std::move(waiting_.front()));
  }
  return group;
}

void Writer::commit(std::vector<Write> group) {
  const bool makes_room = std::ranges::find(group, Purpose::making_room, &Write::purpose) != group.end();
  Committed outcome;
  transaction_.reserve.refill();
  for (int tries = 1; !outcome.changes; ++tries) {
    try {
      outcome.changes = apply_and_commit(group);
    } catch (const Error& failure) {
      transaction_.roll_back();
      outcome.trouble = failure.what();
      const auto use = makes_room ? Reserve::For::removal : Reserve::For::results;
      if (failure.code == Code::disk_full && transaction_.make_room(use, tries)) continue;

      Error refused(failure.code == Code::disk_full ? Code::disk_full : Code::storage_error, failure.what());
      refused.retry_after = 1s;
      for (auto& write : group) {
        write.failure = std::make_exception_ptr(refused);
        (is_result(write) ? stuck_ : outcome.writes).push_back(std::move(write));
      }
      return committed_(std::move(outcome));
    }
  }
  if (outcome.trouble.empty()) outcome.trouble = outcome.changes->trouble;
  outcome.writes = std::move(group);
  committed_(std::move(outcome));
}

Changes Writer::apply_and_commit(std::vector<Write>& group) {
  // A write that fails in a way it did not foresee may be half done. It is left out, and the others are done again.
  std::vector<bool> left_out(group.size());
  transaction_.begin(transaction_.clock.read());
  for (std::size_t next = 0; next < group.size();) {
    const auto index = next++;
    if (left_out[index]) continue;
    try {
      group[index].failure = nullptr;
      group[index].apply(transaction_);
    } catch (const std::exception& failure) {
      const auto* known = dynamic_cast<const Error*>(&failure);
      const bool foreseen = known != nullptr && known->code != Code::internal;
      if (foreseen && dynamic_cast<const DatabaseError*>(known) != nullptr) throw;
      group[index].failure = std::current_exception();
      if (foreseen) continue;
      left_out[index] = true;
      transaction_.roll_back();
      transaction_.begin(transaction_.clock.read());
      next = 0;
    }
  }
  return transaction_.commit();
}

}  // namespace cordon::store
