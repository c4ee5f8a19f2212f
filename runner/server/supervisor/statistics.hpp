// What has happened since the supervisor started, in all and for each tenant.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>

#include <boost/container/flat_map.hpp>

#include "base/error.hpp"
#include "base/outcome.hpp"

namespace cordon {

template <class Key>
using Tally = boost::container::flat_map<Key, std::int64_t>;

// Eight buckets for each doubling, so a percentile is within 5% of the truth.
class Histogram {
 public:
  void add(Duration time);
  [[nodiscard]] std::optional<Duration> percentile(double share) const;
  // Exact if the bound is a power of two, in microseconds.
  [[nodiscard]] std::int64_t count_up_to(Duration bound) const;
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] Duration sum() const { return sum_; }

 private:
  Tally<int> buckets_;
  std::int64_t count_ = 0;
  Duration sum_{};
};

struct Figures {
  Histogram wait;
  Histogram run;
  Tally<Reason> outcomes;
  Tally<Limit> limits_hit;
  Tally<Code> refusals;
};

struct Failure {
  JobId job{};
  std::string tenant;
  Reason reason{};
  std::string message;
  Timestamp at;
};

struct Statistics {
  static constexpr std::size_t failures_shown = 20;

  void attempt_ended(const std::string& tenant, Duration wait, const Outcome& outcome);
  void job_ended(JobId job, const std::string& tenant, Reason reason, const std::string& message);
  // A tenant that has nothing stored counts only in the total, so that refused names take no memory.
  void refused(const std::string* known_tenant, Code code);
  // One tenant's, or with none, everyone's.
  [[nodiscard]] const Figures& figures(const std::optional<std::string>& tenant) const;

  Instant started = steady_now();
  Figures total;
  std::unordered_map<std::string, Figures> by_tenant;
  // The newest first.
  std::deque<Failure> recent_failures;
  Histogram commit_time;
  std::int64_t worker_restarts = 0;
};

}  // namespace cordon
