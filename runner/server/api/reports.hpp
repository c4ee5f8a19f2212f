// The service's state, as JSON and as metrics. Both come from memory, so they answer however busy the disk is.
#pragma once

#include <optional>
#include <string>

#include "runner/protocol/answers.hpp"
#include "runner/server/supervisor/supervisor.hpp"

namespace cordon::api {

// A report for one tenant tells nothing of any other.
JsonObject status_json(Supervisor& supervisor, const std::optional<std::string>& tenant);
std::string metrics_text(Supervisor& supervisor, const std::optional<std::string>& tenant);

inline constexpr std::string_view metrics_type = "text/plain; version=0.0.4; charset=utf-8";

// The accounts that a report covers.
struct ReportedAccounts {
  ReportedAccounts(const CommittedCounters& counters, const std::optional<std::string>& tenant,
                   std::size_t most_listed);

  store::Account sum;
  // The busiest tenants, in that order.
  std::vector<store::Account> listed;
};

}  // namespace cordon::api
