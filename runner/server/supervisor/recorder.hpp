// Takes what workers report to the store. While workers have more to do it lets reports gather, as their Pace allows,
// since a commit costs as much CPU as a small job; a job that ends within that time is then written only once.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "runner/server/supervisor/storage.hpp"
#include "sandbox/protocol/pace.hpp"
#include "store/transitions.hpp"

namespace cordon {

// A read that the writer does along with recording a result, which spares a waiting client its turn with a reader.
struct ReadAlong {
  // It must own what it uses, and may be run more than once.
  std::function<void(store::Database&)> work;
  // What it read last is on disk.
  bool committed = false;
};

class Recorder {
 public:
  // `drained` is called after each commit.
  Recorder(Loop& loop, Storage& storage, std::function<void()> drained);

  void started(store::Generation generation, Timestamp at, const Pace& pace);
  // The folder, if there is one, holds the attempt's files and is deleted after the commit.
  void finished(store::Attempt attempt, std::filesystem::path staged, const Pace& pace);
  // Call it before finished().
  void read_along(std::shared_ptr<ReadAlong> read) { gathering_.reads.push_back(std::move(read)); }
  void taken_back(store::Generation generation);
  void expired(store::Generation generation);

  // Hands everything to the writer now, ahead of any later write.
  void flush();
  // How many flushes there have been, and how many of them are on disk.
  [[nodiscard]] std::uint64_t flushed() const { return flushed_; }
  [[nodiscard]] std::uint64_t committed() const { return committed_; }
  [[nodiscard]] bool has_start(JobId job) const;
  [[nodiscard]] bool has_results() const { return !gathering_.attempts.empty(); }
  // So much waits for the disk that no more jobs should start.
  [[nodiscard]] bool overloaded() const;
  [[nodiscard]] bool idle() const { return backlog_ == Bytes{}; }

 private:
  struct Start {
    store::Generation generation;
    Timestamp at;
  };
  struct Reports {
    std::vector<store::Attempt> attempts;
    std::vector<Start> starts;
    std::vector<store::Generation> taken_back;
    std::vector<store::Generation> expired;
    std::vector<std::filesystem::path> staged;
    std::vector<std::shared_ptr<ReadAlong>> reads;
    Bytes weight;
  };

  void gathered(Bytes weight, const Pace& pace = single_pace);
  void flush_within(Duration time);
  void write(const std::shared_ptr<Reports>& reports);
  void salvage(Reports& reports, const std::string& cause);

  Storage& storage_;
  std::function<void()> drained_;
  asio::steady_timer timer_;
  Instant due_ = Instant::max();
  Reports gathering_;
  Bytes backlog_;
  std::uint64_t flushed_ = 0;
  std::uint64_t committed_ = 0;
};

}  // namespace cordon
