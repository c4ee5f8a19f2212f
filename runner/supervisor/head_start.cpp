#include "runner/supervisor/head_start.hpp"

#include <boost/asio/post.hpp>

namespace cordon {
namespace {

// The loop turns it into an order itself.
constexpr Bytes largest_with_head_start = 16_KiB;

}  // namespace

HeadStart::HeadStart(Supervisor& supervisor, const std::string& tenant, const store::NewJob& job)
    : supervisor_(supervisor),
      tenant_(tenant),
      job_(job),
      // The scheduler learns a new tenant's rules from the commit.
      wanted_(!job.reaches_outside && !job.terms.at_most_once && supervisor.dispatcher.has_idle_worker() &&
              size_of(job.command) + size_of(job.params) + size_of(job.spec) <= largest_with_head_start &&
              supervisor.ledger.accounts.contains(tenant)) {}

void HeadStart::offer(store::Transaction& tx, const store::JobRow& row) {
  // Until the commit, no other thread can read a job's files or learn of its parents.
  if (!wanted_ || row.progress.has_files || row.progress.blockers > 0 || row.progress.state != State::queued) return;
  tx.spend_job_id(row.id);
  asio::post(supervisor_.loop, [this, row] {
    withdraw_unless_committed();
    offered_ = row.id;
    supervisor_.enqueue({tenant_, row}, wall_now(), steady_now());
    supervisor_.dispatcher.note_uncommitted(row.id,
                                            {.command = job_.command, .params = job_.params, .spec = job_.spec});
    supervisor_.dispatcher.replan();
  });
}

void HeadStart::withdraw_unless_committed() {
  if (supervisor_.dispatcher.forget_uncommitted(offered_)) supervisor_.dispatcher.withdraw(offered_);
}

}  // namespace cordon
