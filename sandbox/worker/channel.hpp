// A worker's end of its socket: the jobs that wait their turn, and the reports that wait to be sent together.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {

// Thrown at the end of the file. It is no std::exception, so that it passes every handler of a job's failures.
struct SupervisorGone {};

// Lives as long as the process does.
class Channel {
 public:
  // Blocks until the first order has come.
  wire::Setup await_setup();
  // Starts the thread that stands in during an BlockingSection.
  void start_heartbeat_thread();

  // Takes the orders that have arrived, without waiting.
  void receive();
  [[nodiscard]] bool has_job() const { return !waiting_.empty(); }
  // The next job becomes the one in hand.
  wire::Run take_job();
  void return_waiting_jobs();
  // Each gives its order once.
  std::optional<wire::Stop> take_stop() { return std::exchange(stop_, std::nullopt); }
  bool take_eviction() { return std::exchange(evict_, false); }

  // Each write wakes the supervisor, so a report is held until flush(), which is due at the first look after
  // flush_time().
  void send(const wire::Report& report);
  void send_result(const wire::Report& result);
  void send_progress(Bytes stdout_size, Bytes stderr_size);
  [[nodiscard]] Instant flush_time() const { return flush_time_; }
  void flush();

  // Around file work that may block for long; the channel must not be used meanwhile. If the work does take long,
  // another thread sends the heartbeat, takes orders and returns the waiting jobs.
  class BlockingSection {
   public:
    explicit BlockingSection(Channel& channel);
    BlockingSection(const BlockingSection&) = delete;
    BlockingSection& operator=(const BlockingSection&) = delete;
    ~BlockingSection() { channel_.presence_.lock(); }

   private:
    Channel& channel_;
  };

 private:
  struct Waiting {
    wire::Run run;
    Instant overdue;
  };

  void read_socket(int flags);
  void obey(wire::Order order, Instant now);
  void stand_in();

  std::string received_;
  std::string held_;
  std::size_t held_results_ = 0;
  Instant flush_time_ = Instant::max();
  std::optional<wire::Setup> setup_;
  std::deque<Waiting> waiting_;
  wire::Progress in_hand_;
  // That of the job in hand.
  std::atomic<const Pace*> pace_ = &single_pace;
  std::optional<wire::Stop> stop_;
  bool evict_ = false;

  std::mutex presence_;
  std::atomic<std::uint64_t> absences_ = 0;
  std::atomic<int> stand_in_wanted_ = 0;
};

}  // namespace cordon::sandbox
