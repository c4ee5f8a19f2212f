// The two streams: jobs that wait or run, and results.
#pragma once

#include "runner/nats/broker.hpp"

namespace cordon::nats {

// A setting that is not given stays as it is, or gets its default in a new stream.
struct StreamSettings {
  std::optional<std::int64_t> replicas;
  // Fields of JetStream's configuration of each stream.
  json::object jobs;
  json::object results;
};

// Creates or updates both streams, and returns their configurations as the server has them.
std::vector<json::object> set_up_streams(Broker& broker, const StreamSettings& settings);
std::string describe_stream(const json::object& config);

// Calls JetStream's API, and asks again while a cluster elects its leaders. Throws if that does not end.
ApiAnswer call_api(Broker& broker, const std::string& subject, std::string_view body = {});

// The id that `setup` gave the jobs stream, from an answer to INFO. Empty for a stream that version 0.1.0 made.
std::string stream_id(const ApiAnswer& info);
// The number of messages under each subject that an INFO request's subjects_filter matched.
json::object subject_counts(const ApiAnswer& info);
Error missing_stream(std::string_view stream);

}  // namespace cordon::nats
