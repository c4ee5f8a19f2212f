#pragma once

#include <functional>

#include "store/transaction.hpp"

namespace cordon::store {

// Records the jobs that were running as interrupted, and commits. Then gives every account, pool, queued job and
// unfinished batch to `restore`, in parts, as if they had just changed.
void recover(Transaction& tx, Moment now, const std::function<void(const Changes&)>& restore);

}  // namespace cordon::store
