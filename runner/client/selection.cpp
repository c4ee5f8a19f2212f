#include "runner/client/selection.hpp"

#include <algorithm>
#include <numeric>

#include "runner/client/console.hpp"
#include "runner/client/record.hpp"
#include "runner/protocol/api_limits.hpp"

namespace cordon::client {
namespace {

// Many ids take several requests, in the order of the ids.
std::vector<std::string> queries_of(const Selection& selection) {
  std::vector<std::string> queries;
  auto ids = selection.ids;
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    (i % max_page_jobs == 0 ? queries.emplace_back("id=") : queries.back() += ',') += std::to_string(number(ids[i]));
  }
  if (!queries.empty()) return queries;

  std::string query;
  const auto add = [&](std::string_view parameter, std::string_view value) {
    if (!value.empty()) query += fmt::format("{}{}={}", query.empty() ? "" : "&", parameter, percent_encode(value));
  };
  add("key", selection.key);
  add("batch", selection.batch);
  for (const auto& label : selection.labels) add("label", label);
  for (const auto state : selection.states) add("state", name(state));
  if (query.empty()) add("all", "true");
  if (selection.all_tenants) add("all_tenants", "true");
  return {query};
}

}  // namespace

void Counts::add(const json::object& fields) {
  for (const auto state : all_states) (*this)[state] += fields.at(name(state)).as_int64();
}

std::int64_t Counts::total() const { return std::reduce(by_state.begin(), by_state.end()); }

std::string Counts::describe() const {
  std::string text;
  for (const auto state : all_states) {
    if ((*this)[state] > 0) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", (*this)[state], name(state));
  }
  return text.empty() ? "no jobs" : text;
}

void list_jobs(Client& client, const Selection& selection, const std::function<void(std::string_view)>& visit,
               std::optional<std::size_t> newest) {
  auto queries = queries_of(selection);
  if (newest) std::ranges::reverse(queries);
  auto wanted = newest.value_or(SIZE_MAX);
  for (const auto& query : queries) {
    for (std::string after; wanted > 0;) {
      const auto page =
          client.call({.target = fmt::format("/v1/jobs?{}&limit={}{}{}", query, std::min(wanted, max_page_jobs),
                                             newest ? "&order=newest" : "", after)});
      const auto listing = split_listing(page);
      for (const auto record : listing.elements) visit(record);
      wanted -= std::min(wanted, listing.elements.size());
      const auto& next = listing.rest.at("next");
      if (next.is_null()) break;
      after = fmt::format("&after={}", next.as_int64());
    }
  }
}

Counts count_jobs(Client& client, const Selection& selection, Duration wait) {
  const auto end = steady_now() + wait;
  Counts counts;
  for (const auto& query : queries_of(selection)) {
    for (;;) {
      const auto left = std::clamp<Duration>(end - steady_now(), 0s, max_wait) / 1ms;
      const auto answer =
          client.call_json({.target = "/v1/counts?" + query + (left > 0 ? fmt::format("&wait={}ms", left) : "")});
      Counts part;
      part.add(answer);
      if (part.unfinished() > 0 && left > 0) continue;
      counts.add(answer);
      break;
    }
  }
  return counts;
}

Changes act_on_jobs(Client& client, Action action, const Selection& selection) {
  constexpr std::array<std::string_view, 3> verbs{"cancel", "retry", "remove"};
  const auto queries = queries_of(selection);
  if (queries.size() > 1) {
    // What would refuse a later request must refuse the first.
    const auto unfinished = count_jobs(client, selection).unfinished();
    if (action == Action::remove && unfinished > 0) {
      throw error(Code::not_finished, "{} of the jobs {} not ended; cancel or wait first", unfinished,
                  unfinished == 1 ? "has" : "have");
    }
  }
  Changes changes;
  for (const auto& query : queries) {
    const auto answer =
        client.call_json({.method = "POST",
                          .target = fmt::format("/v1/jobs/{}?{}", verbs.at(static_cast<std::size_t>(action)), query),
                          .repeatable = action == Action::cancel});
    changes.matched += answer.at("matched").as_int64();
    changes.changed += answer.at("changed").as_int64();
  }
  return changes;
}

}  // namespace cordon::client
