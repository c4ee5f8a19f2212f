// Calls on many jobs at once.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/outcome.hpp"
#include "runner/client/client.hpp"

namespace cordon::client {

// Ids, or a key, or filters that must all match. With none of them, every job.
struct Selection {
  std::vector<JobId> ids;
  std::string key;
  std::string batch;
  // K=V
  std::vector<std::string> labels;
  std::vector<State> states;
  bool all_tenants = false;

  [[nodiscard]] bool names_own_batch() const { return !batch.empty() && !all_tenants; }
};

struct Counts {
  std::array<std::int64_t, all_states.size()> by_state{};

  std::int64_t& operator[](State state) { return by_state.at(static_cast<std::size_t>(state)); }
  std::int64_t operator[](State state) const { return by_state.at(static_cast<std::size_t>(state)); }
  // Adds the fields that are named after states.
  void add(const json::object& fields);
  [[nodiscard]] std::int64_t total() const;
  [[nodiscard]] std::int64_t unfinished() const { return (*this)[State::queued] + (*this)[State::running]; }
  // "3 succeeded, 1 failed"
  [[nodiscard]] std::string describe() const;
};

// Visits each record's JSON: all of them from the oldest, or that many from the newest.
void list_jobs(Client& client, const Selection& selection, const std::function<void(std::string_view)>& visit,
               std::optional<std::size_t> newest = {});

// Returns when every job has ended, or the wait has.
Counts count_jobs(Client& client, const Selection& selection, Duration wait = {});

enum class Action { cancel, retry, remove };

struct Changes {
  std::int64_t matched = 0;
  std::int64_t changed = 0;
};

Changes act_on_jobs(Client& client, Action action, const Selection& selection);

}  // namespace cordon::client
