#include "runner/nats/streams.hpp"

#include <algorithm>

#include "runner/client/client.hpp"
#include "runner/client/console.hpp"
#include "runner/client/stop_flag.hpp"
#include "runner/nats/subjects.hpp"

namespace cordon::nats {
namespace {

constexpr Duration election_timeout = 30s;
// A cluster that has just started looks for a while like one without JetStream, or without room.
constexpr Duration start_timeout = 15s;
constexpr std::int64_t cluster_replicas = 3;
// The description is the one field for free text that every server keeps.
constexpr std::string_view id_description = "Do not edit. The names of Cordon's consumers hold this id: ";

struct StreamPlan {
  std::string_view name;
  // The settings that the fleet relies on.
  json::object fixed;
  json::object defaults;
  json::object chosen;
};

StreamPlan plan_jobs(const StreamSettings& settings) {
  return {.name = jobs_stream,
          .fixed = {{"subjects", json::array{job_subject("*")}}, {"retention", "workqueue"}},
          .defaults = {{"description", std::string(id_description) + client::unique_id()},
                       {"max_msgs", 1'000'000},
                       {"max_msgs_per_subject", 100'000},
                       {"max_bytes", (1_GiB).count},
                       {"duplicate_window", 10min / 1ns}},
          .chosen = settings.jobs};
}

StreamPlan plan_results(const StreamSettings& settings) {
  const auto all = fmt::format("{}>", results_prefix);
  return {.name = results_stream,
          .fixed = {{"subjects", json::array{all}},
                    {"retention", "limits"},
                    {"max_msgs_per_subject", 1},
                    {"allow_direct", true},
                    // Results have no ids, but the window must not be longer than their age.
                    {"duplicate_window", 1s / 1ns},
                    {"republish", json::object{{"src", all}, {"dest", fmt::format("{}>", done_prefix)}}}},
          .defaults = {{"max_bytes", (2_GiB).count}, {"max_age", 24h / 1ns}},
          .chosen = settings.results};
}

bool is_clustered(const json::object& stream) {
  const auto* cluster = stream.if_contains("cluster");
  return cluster != nullptr && cluster->is_object() && cluster->get_object().contains("name");
}

std::int64_t figure_of(const json::object& fields, std::string_view name) {
  return fields.at(name).to_number<std::int64_t>();
}

// JetStream would meet a lower limit by dropping messages.
void check_fit(const StreamPlan& plan, const ApiAnswer& info) {
  const auto& state = info.fields.at("state").as_object();
  std::int64_t most_of_a_tenant = 0;
  for (const auto& each : subject_counts(info)) {
    most_of_a_tenant = std::max(most_of_a_tenant, each.value().to_number<std::int64_t>());
  }
  const auto check = [&](std::string_view limit, std::string_view option, std::int64_t held, std::string_view unit) {
    if (!plan.chosen.contains(limit) || figure_of(plan.chosen, limit) >= held) return;
    throw error(Code::invalid,
                "{}: {} holds {} {}, and would drop some; give at least that, or wait until it holds less", option,
                plan.name, held, unit);
  };
  check("max_msgs", "--max-jobs", figure_of(state, "messages"), "jobs");
  check("max_msgs_per_subject", "--max-tenant-jobs", most_of_a_tenant, "jobs of one tenant");
  check("max_bytes", plan.name == jobs_stream ? "--jobs-size" : "--results-size", figure_of(state, "bytes"), "bytes");
}

struct StreamChange {
  std::string_view name;
  bool exists = false;
  json::object config;
};

StreamChange prepare(Broker& broker, const StreamPlan& plan, std::optional<std::int64_t> replicas) {
  const auto existing = call_api(broker, stream_subject("INFO", plan.name),
                                 plan.chosen.contains("max_msgs_per_subject") ? R"({"subjects_filter":">"})" : "");
  const bool exists = existing.fault == ApiAnswer::none;
  if (exists) check_fit(plan, existing);
  auto config = exists ? existing.fields.at("config").as_object() : plan.defaults;
  const json::object refusing{
      {"name", plan.name}, {"storage", "file"}, {"discard", "new"}, {"discard_new_per_subject", true}};
  for (const auto* part : {&refusing, &plan.fixed, &plan.chosen}) {
    for (const auto& field : *part) config[field.key()] = field.value();
  }
  // A single server accepts more replicas in an update, and then reports replicas that it does not have.
  if (exists && replicas > 1 && !is_clustered(existing.fields)) {
    throw Error(Code::invalid, "more than one replica needs a cluster, and this server is in none");
  }
  if (replicas || !exists) config["num_replicas"] = replicas.value_or(cluster_replicas);
  return {plan.name, exists, std::move(config)};
}

void check_results(const json::object& results, const json::object& jobs, Bytes max_payload) {
  // JetStream writes no limit as -1 or 0.
  if (const Bytes size{figure_of(results, "max_bytes")}; size > Bytes{} && size < max_payload) {
    throw error(Code::invalid, "--results-size: one result can take the server's max_payload of {}; give at least that",
                to_string(max_payload));
  }
  const auto window = figure_of(jobs, "duplicate_window");
  if (const auto age = figure_of(results, "max_age"); age > 0 && age < window) {
    throw error(Code::invalid,
                "--keep-results is shorter than the --duplicate-window of {}, so a job could be dropped as a duplicate "
                "after its result is gone; change one of them",
                to_string(Duration(window / 1000)));
  }
}

json::object apply_change(Broker& broker, StreamChange change, std::optional<std::int64_t> replicas) {
  auto& config = change.config;
  const auto subject = stream_subject(change.exists ? "UPDATE" : "CREATE", change.name);
  auto answer = call_api(broker, subject, to_json(config));
  if (answer.fault == ApiAnswer::needs_cluster && !replicas) {
    config["num_replicas"] = 1;
    answer = call_api(broker, subject, to_json(config));
  }
  if (answer.fault == ApiAnswer::none) return answer.fields.at("config").as_object();
  throw error(Code::invalid, "cannot set up the stream {} with {} on each of {}: {}", change.name,
              to_string(Bytes{figure_of(config, "max_bytes")}),
              console::counted(figure_of(config, "num_replicas"), "server"), answer.description);
}

}  // namespace

std::string stream_id(const ApiAnswer& info) {
  const auto description = text_of(info.fields.at("config").as_object(), "description");
  return description.starts_with(id_description) ? to_token(description.substr(id_description.size())) : "";
}

json::object subject_counts(const ApiAnswer& info) {
  const auto* subjects = info.fields.at("state").as_object().if_contains("subjects");
  return subjects != nullptr ? subjects->as_object() : json::object();
}

Error missing_stream(std::string_view stream) {
  return error(Code::no_supervisor, "the stream {} is missing or down; `cordon-nats setup` creates it", stream);
}

ApiAnswer call_api(Broker& broker, const std::string& subject, std::string_view body) {
  for (const auto start = steady_now();; client::sleep_for(100ms, &client::signal_flag())) {
    const auto message = broker.call({subject, body});
    ApiAnswer answer(message);
    const auto waited = steady_now() - start;
    if (answer.fault == ApiAnswer::no_peers && waited < start_timeout) continue;
    if (!answer.is_outage()) return answer;
    if (waited > (message.status == Status::no_responders ? start_timeout : election_timeout)) {
      throw error(Code::no_supervisor, "{}; it must be enabled, and most of a cluster up", answer.description);
    }
  }
}

std::string describe_stream(const json::object& config) {
  const auto figure = [&](std::string_view field) { return figure_of(config, field); };
  const auto stream = text_of(config, "name");
  const auto bounds =
      stream == jobs_stream
          ? fmt::format("{} jobs, {} of each tenant", figure("max_msgs"), figure("max_msgs_per_subject"))
          : fmt::format("each kept for {}", to_string(Duration(figure("max_age") / 1000)));
  return fmt::format("{}: {}, {}, {}", stream, console::counted(figure("num_replicas"), "replica"),
                     to_string(Bytes{figure("max_bytes")}), bounds);
}

std::vector<json::object> set_up_streams(Broker& broker, const StreamSettings& settings) {
  const auto jobs = prepare(broker, plan_jobs(settings), settings.replicas);
  const auto results = prepare(broker, plan_results(settings), settings.replicas);
  check_results(results.config, jobs.config, broker.max_payload());
  // The results stream comes first, so that no job is accepted whose result has nowhere to go.
  auto results_config = apply_change(broker, results, settings.replicas);
  return {apply_change(broker, jobs, settings.replicas), std::move(results_config)};
}

}  // namespace cordon::nats
