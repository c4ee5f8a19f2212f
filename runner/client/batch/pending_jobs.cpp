#include "runner/client/batch/pending_jobs.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace cordon::batch {
namespace {

// More than the default queue holds.
constexpr std::size_t most_jobs_ahead = 250'000;
constexpr Bytes most_bytes_ahead = 1_GiB;

}  // namespace

bool PendingJobs::window_is_open() const {
  if (pending_.empty()) return true;
  // However large their files, the next jobs must be there when the running ones end.
  const bool has_enough_files = pending_bytes_ > most_bytes_ahead && pending_.size() > 2 * running_;
  return !has_enough_files && pending_.size() + held_ < most_jobs_ahead;
}

void PendingJobs::await_window() {
  std::unique_lock lock(mutex_);
  for_submitter_.wait(lock, [&] { return closed_ || window_is_open(); });
  if (closed_) throw client::Stopped();
}

void PendingJobs::await_progress(Duration limit) {
  std::unique_lock lock(mutex_);
  const auto before = pending_.size();
  for_submitter_.wait_for(lock, limit, [&] { return closed_ || (before > 0 && pending_.size() <= before / 2); });
  if (closed_) throw client::Stopped();
}

void PendingJobs::begin_request() {
  const std::lock_guard lock(mutex_);
  ++request_marks_;
}

void PendingJobs::end_request(std::span<const PreparedJob> jobs, std::span<const Admitted> admissions) {
  using enum Admission;
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < admissions.size(); ++i) {
    const auto& job = jobs[i];
    const auto [id, status] = admissions[i];
    const Entry entry{job.index, job.is_known ? Bytes{} : job.new_bytes, status == skipped, status == elsewhere};
    pending_.emplace(id, entry);
    pending_bytes_ += entry.uploaded;
    if (status != created && status != retried) update_.to_look_up.push_back(id);
  }
  admitted_ += admissions.size();
  ++request_marks_;
  for_collector_.notify_all();
}

void PendingJobs::end_submitting() {
  const std::lock_guard lock(mutex_);
  submitting_ = false;
  for_collector_.notify_all();
}

PendingJobs::Update PendingJobs::await_update(Duration limit) {
  std::unique_lock lock(mutex_);
  for_collector_.wait_for(lock, limit, [&] { return !submitting_ || !pending_.empty(); });
  update_.pending = pending_.size();
  if (!submitting_) update_.total = admitted_;
  return std::exchange(update_, {});
}

std::vector<PendingJobs::Entry> PendingJobs::take(JobId id) {
  std::unique_lock lock(mutex_);
  if (const auto mark = request_marks_; mark % 2 == 1 && !pending_.contains(id)) {
    for_collector_.wait(lock, [&] { return request_marks_ != mark || !submitting_; });
  }
  std::vector<Entry> entries;
  const auto [first, end] = pending_.equal_range(id);
  for (auto each = first; each != end; ++each) {
    entries.push_back(each->second);
    pending_bytes_ -= each->second.uploaded;
  }
  pending_.erase(first, end);
  return entries;
}

std::vector<JobId> PendingJobs::pending_ids() {
  const std::lock_guard lock(mutex_);
  const auto ids = std::views::keys(pending_);
  return {ids.begin(), ids.end()};
}

void PendingJobs::note_progress(std::size_t held, std::size_t running) {
  const std::lock_guard lock(mutex_);
  held_ = held;
  running_ = std::max(running_, running);
  for_submitter_.notify_all();
}

void PendingJobs::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for_submitter_.notify_all();
}

}  // namespace cordon::batch
