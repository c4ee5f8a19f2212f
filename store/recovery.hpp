#pragma once

#include <functional>

#include "store/transitions.hpp"

namespace cordon::store {

// How the last supervisor left things.
struct LastStop {
  // The starts that workers still hold.
  std::vector<Start> held;
  // If no worker was lost, `held` has every start whose result is not committed.
  bool workers_lost = true;
  bool database_left_open = false;
};

// Records the starts that are held. Every other running job was interrupted or, if no worker was lost, never started.
// Commits, and then gives every account, pool, queued job and unfinished batch to `restore`, in parts, as if they had
// just changed.
void recover(Transaction& tx, Moment now, const LastStop& stop, const std::function<void(const Changes&)>& restore);

}  // namespace cordon::store
