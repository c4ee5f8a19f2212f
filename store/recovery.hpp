#pragma once

#include <functional>

#include "store/transitions.hpp"

namespace cordon::store {

// Records the starts that workers still hold, and every other running job as interrupted, and commits. Then gives every
// account, pool, queued job and unfinished batch to `restore`, in parts, as if they had just changed.
void recover(Transaction& tx, Moment now, const std::vector<Start>& held,
             const std::function<void(const Changes&)>& restore);

}  // namespace cordon::store
