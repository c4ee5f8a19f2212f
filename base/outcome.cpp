#include "base/outcome.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {
namespace {

constexpr std::array<std::string_view, all_states.size()> state_names{"queued", "running", "succeeded", "failed",
                                                                      "cancelled"};
constexpr std::array<std::string_view, reason_count> reason_names{
    "none",           "exit",         "signal",      "timeout",      "deadline",     "stalled",
    "cpu_limit",      "memory_limit", "pids_limit",  "disk_limit",   "output_limit", "blocked_syscall",
    "missing_output", "dependency",   "interrupted", "start_failed", "runner_error", "cancelled"};

template <class Enum>
Enum parse_name(std::string_view kind, std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end())
    throw error(Code::invalid, "unknown {} {}{}", kind, quoted(text), did_you_mean(text, names));
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name(State state) { return state_names.at(static_cast<std::size_t>(state)); }
std::string_view name(Reason reason) { return reason_names.at(static_cast<std::size_t>(reason)); }
State parse_state(std::string_view text) { return parse_name<State>("state", text, state_names); }
Reason parse_reason(std::string_view text) { return parse_name<Reason>("reason", text, reason_names); }

}  // namespace cordon
