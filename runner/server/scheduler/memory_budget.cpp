#include "runner/server/scheduler/memory_budget.hpp"

namespace cordon::scheduling {

bool MemoryBudget::admits(const void* asker, Bytes need, Instant now) {
  // A job that was accepted before the limit was lowered runs alone.
  if (used_ == Bytes{}) return true;
  if (!fits(need)) {
    if (!claim_) claim_ = Claim{asker, need, now + patience, {}};
    return false;
  }
  if (!claim_ || claim_->asker == asker || now < claim_->binding_from || limit_ == Bytes{}) return true;
  return claim_->taken_since + need + claim_->need <= limit_;
}

void MemoryBudget::drop_claim(const void* asker) {
  if (claim_ && claim_->asker == asker) claim_.reset();
}

void MemoryBudget::take(Bytes amount, Instant now) {
  used_ += amount;
  if (claim_ && now >= claim_->binding_from) claim_->taken_since += amount;
}

void MemoryBudget::release(Bytes amount, Instant taken_at) {
  used_ -= amount;
  if (claim_ && taken_at >= claim_->binding_from) claim_->taken_since -= amount;
}

}  // namespace cordon::scheduling
