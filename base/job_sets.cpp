#include "base/job_sets.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace cordon {
namespace {

using Named = std::pair<Admission, std::string_view>;
constexpr auto admissions = std::to_array<Named>({{Admission::created, "created"},
                                                  {Admission::replayed, "replayed"},
                                                  {Admission::skipped, "skipped"},
                                                  {Admission::retried, "retried"},
                                                  {Admission::elsewhere, "elsewhere"}});

}  // namespace

std::string Counts::describe() const {
  std::string text;
  for (const auto state : all_states) {
    if ((*this)[state] > 0) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", (*this)[state], name(state));
  }
  return text.empty() ? "no jobs" : text;
}

void Selection::sort_ids() {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

std::string_view name(Admission admission) { return std::ranges::find(admissions, admission, &Named::first)->second; }

Admission parse_admission(std::string_view text) {
  const auto* found = std::ranges::find(admissions, text, &Named::second);
  if (found == admissions.end()) throw error(Code::internal, "the supervisor gave a job the status {}", quoted(text));
  return found->first;
}

}  // namespace cordon
