// A sum of memory limits that running jobs must stay within.
//
// Small jobs may pass a large one that does not fit, but not for ever: once it has waited for `patience`, jobs that
// start from then on must leave room for it, so it starts at the latest when those before have ended.
#pragma once

#include <optional>

#include "base/units.hpp"

namespace cordon::scheduling {

class MemoryBudget {
 public:
  static constexpr Duration patience = 1s;

  // Zero is no limit.
  void set_limit(Bytes limit) { limit_ = limit; }
  [[nodiscard]] Bytes limit() const { return limit_; }
  [[nodiscard]] Bytes used() const { return used_; }
  [[nodiscard]] bool fits(Bytes more) const { return limit_ == Bytes{} || used_ + more <= limit_; }
  [[nodiscard]] bool contested() const { return claim_.has_value(); }

  // `asker` identifies who waits. The first that does not fit gets the claim.
  bool admits(const void* asker, Bytes need, Instant now);
  void drop_claim(const void* asker);
  void take(Bytes amount, Instant now);
  void release(Bytes amount, Instant taken_at);

 private:
  struct Claim {
    const void* asker;
    Bytes need;
    Instant binding_from;
    Bytes taken_since;
  };

  Bytes limit_;
  Bytes used_;
  std::optional<Claim> claim_;
};

}  // namespace cordon::scheduling
