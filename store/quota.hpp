// The quotas that decide whether new work is accepted. Pure functions of an account and the service time.
#pragma once

#include <optional>

#include "base/error.hpp"
#include "store/reserve.hpp"
#include "store/rows.hpp"

namespace cordon::store {

// An amount for each period. A zero period means no limit.
template <class Amount>
struct Allowance {
  Amount amount{};
  Duration period{};
};

struct Quota {
  std::int64_t max_queued = 100'000;
  // If not set, a tenant may hold as much as it leaves free.
  Bytes max_storage;
  Allowance<std::int64_t> submit_rate;
  Allowance<Duration> cpu_budget;
};

// A job's names and command count as storage only beyond this size.
inline constexpr Bytes free_text{512};
inline constexpr Bytes small_row_size{32};
constexpr Bytes beyond_free_text(Bytes size) { return size > free_text ? size - free_text : Bytes{}; }

struct PoolRoom {
  std::string_view name;
  std::int64_t queued = 0;
  std::int64_t capacity = 0;
};

// Each check returns the refusal, if there is one.
std::optional<Error> check_queue(const Account& account, const Quota& quota, const PoolRoom& pool);
std::optional<Error> check_storage(const Account& account, const Quota& quota, const DiskSpace& disk, Bytes more);
std::optional<Error> check_rate(const Account& account, const Quota& quota, Timestamp now);
std::optional<Error> check_cpu(const Account& account, const Quota& quota, Timestamp now);

// Why the tenant's queued jobs must wait: it has used up its storage or its CPU time.
std::optional<Error> check_start(const Account& account, const Quota& quota, const DiskSpace& disk, Timestamp now);

void charge_submission(Account& account, const Quota& quota, Timestamp now);
void charge_cpu(Account& account, Duration period, Duration used, Timestamp now);
// The CPU time in the cpu_budget's current period. With no period, all that the tenant has used.
Duration cpu_used(const Account& account, Duration period, Timestamp now);

}  // namespace cordon::store
