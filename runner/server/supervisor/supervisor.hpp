// Ties the store, the scheduler and the workers together. Everything here lives on the loop's thread.
#pragma once

#include <set>

#include "runner/server/supervisor/dispatcher.hpp"
#include "runner/server/supervisor/janitor.hpp"
#include "store/selection.hpp"

namespace cordon {

class Supervisor : public SupervisorContext {
 public:
  Supervisor(Loop& main_loop, Storage& opened, SharedSettings initial, const sandbox::Host& host);

  // Returns when every worker is warm.
  Task<> start();
  // For new jobs, and those that have not started.
  void apply_settings(SharedSettings fresh);
  // Lets running jobs finish until the shutdown timeout or hurry(), then stops them, and records everything.
  Task<> shut_down();
  void hurry();

  // Applies `action`, which says how many jobs it changed, to a selection, a few hundred jobs in each commit.
  using Action = std::function<std::int64_t(store::Transaction&, JobId)>;
  Task<Acted> act(store::Selection selection, store::Order order, store::Purpose purpose, Action action);
  Task<Acted> cancel(store::Selection selection, std::string message);

  void enqueue(const store::Queued& queued, Timestamp wall, Instant now);

  // Throws the refusal once shutdown has begun.
  void check_not_shutting_down() const;
  // The same, and while draining.
  void check_accepting() const;
  [[nodiscard]] bool shutting_down() const { return shutting_down_; }
  // Shutdown is over, so nobody should wait for anything.
  [[nodiscard]] bool exiting() const { return exiting_; }
  // Why the tenant's jobs cannot start, if a quota holds them.
  [[nodiscard]] std::optional<Error> hold_on(const store::Account& account) const;
  // Why a queued job that waits for no other has not started.
  [[nodiscard]] std::string explain_wait(JobId job);

  Dispatcher dispatcher;
  Janitor janitor;

 private:
  void apply(const store::Changes& changes);
  void apply_rules(const store::Account& account);
  Task<> cancel_stopped_batch(store::Batch batch);
  Task<> await_disk();
  Task<> wait_until(std::function<bool()> done, Instant until);

  std::set<store::BatchId> being_cancelled_;
  Signal shutdown_news_{loop};
  bool shutting_down_ = false;
  bool awaiting_disk_ = false;
  bool exiting_ = false;
  bool hurried_ = false;
};

}  // namespace cordon
