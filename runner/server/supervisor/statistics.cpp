#include "runner/server/supervisor/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace cordon {
namespace {

constexpr double buckets_per_doubling = 8;
constexpr std::size_t failures_kept = 500;

int bucket_of(Duration time) {
  return static_cast<int>(
      std::ceil(std::log2(static_cast<double>(std::max(time, 1us).count())) * buckets_per_doubling));
}

}  // namespace

void Histogram::add(Duration time) {
  ++buckets_[bucket_of(time)];
  ++count_;
  sum_ += time;
}

std::optional<Duration> Histogram::percentile(double share) const {
  double below = 0;
  for (const auto& [bucket, count] : buckets_) {
    below += static_cast<double>(count);
    if (below < share * static_cast<double>(count_)) continue;
    return Duration(std::llround(std::exp2((bucket - 0.5) / buckets_per_doubling)));
  }
  return std::nullopt;
}

std::int64_t Histogram::count_up_to(Duration bound) const {
  std::int64_t count = 0;
  for (auto each = buckets_.begin(); each != buckets_.upper_bound(bucket_of(bound)); ++each) count += each->second;
  return count;
}

void Statistics::attempt_ended(const std::string& tenant, Duration wait, const Outcome& outcome) {
  for (Figures* each : {&total, &by_tenant[tenant]}) {
    each->wait.add(wait);
    each->run.add(outcome.run_time);
    for (const auto& option : limit_options()) {
      if (outcome.limits_hit.contains(option.limit)) ++each->limits_hit[option.limit];
    }
  }
}

void Statistics::job_ended(JobId job, const std::string& tenant, Reason reason, const std::string& message) {
  for (Figures* each : {&total, &by_tenant[tenant]}) ++each->outcomes[reason];
  if (reason == Reason::none || reason == Reason::cancelled) return;
  recent_failures.push_front({job, tenant, reason, message, wall_now()});
  // So that one tenant's many failures do not push out the others'.
  std::size_t own = 0;
  const auto surplus = std::ranges::find_if(
      recent_failures, [&](const Failure& each) { return each.tenant == tenant && ++own > failures_shown; });
  if (surplus != recent_failures.end()) recent_failures.erase(surplus);
  if (recent_failures.size() > failures_kept) recent_failures.pop_back();
}

void Statistics::refused(const std::string* known_tenant, Code code) {
  ++total.refusals[code];
  if (known_tenant != nullptr) ++by_tenant[*known_tenant].refusals[code];
}

const Figures& Statistics::figures(const std::optional<std::string>& tenant) const {
  static const Figures none;
  if (!tenant) return total;
  const auto found = by_tenant.find(*tenant);
  return found == by_tenant.end() ? none : found->second;
}

}  // namespace cordon
