#include "runner/server/supervisor/head_start.hpp"

#include <boost/asio/post.hpp>

namespace cordon {
namespace {

// The loop turns it into an order itself.
constexpr Bytes largest_with_head_start = 16_KiB;

// Until the commit, no other thread can read a job's files or learn of its parents.
bool stands_alone(const store::NewJob& job) {
  return !job.forbidden && !job.reaches_outside && !job.terms.at_most_once && job.inputs.empty() && job.after.empty() &&
         job.after_any.empty() && job.after_batches.empty() && !store::is_set(job.delay) &&
         size_of(job.command) + size_of(job.params) + size_of(job.spec) <= largest_with_head_start;
}

}  // namespace

HeadStart::HeadStart(Supervisor& supervisor, const store::Submitter& submitter, store::NewJob& job)
    : supervisor_(supervisor), tenant_(submitter.tenant), job_(job) {
  // The scheduler learns a new tenant's rules from the commit. With no write under way, the counters is exact.
  if (!supervisor.storage.idle() || !supervisor.dispatcher.has_idle_worker() || !stands_alone(job) ||
      !supervisor.counters.accounts.contains(tenant_) || supervisor.counters.check_room(submitter, job)) {
    return;
  }
  job.id = supervisor.storage.next_job_id(supervisor.counters.service.last_job);
  job.submitted_at = wall_now();
  // A key may well be a replay's, and a resident process would remember the job.
  awaits_creation_ = !job.key.empty() || !job.terms.plugin.empty();
  if (awaits_creation_) return;
  supervisor.storage.take_job_id(job.id);
  start();
}

HeadStart::~HeadStart() {
  if (started_) supervisor_.dispatcher.abandon_uncommitted(job_.id);
}

void HeadStart::created() {
  if (!std::exchange(awaits_creation_, false)) return;
  supervisor_.storage.take_job_id(job_.id);
  asio::post(supervisor_.loop, [this] { start(); });
}

void HeadStart::start() {
  started_ = true;
  supervisor_.enqueue({tenant_, store::first_row(job_, job_.id, job_.submitted_at)}, wall_now(), steady_now());
  supervisor_.dispatcher.start_uncommitted(job_.id,
                                           {.command = job_.command, .params = job_.params, .spec = job_.spec});
}

}  // namespace cordon
