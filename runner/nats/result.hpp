// A job's result as one message of frames: the record, then the logs and outputs that fit.
#pragma once

#include <string>
#include <vector>

#include "runner/client/client.hpp"
#include "runner/client/record.hpp"

namespace cordon::nats {

// What the fleet knows about a job, and its host's record does not.
struct ResultLabel {
  std::string_view tenant;
  std::string_view key;
  std::string_view digest;
  std::string_view host;
};

struct EncodedResult {
  std::string body;
  // False if something is left on the host only.
  bool is_whole = true;
};

// Reads from the supervisor what did not come with the record.
EncodedResult encode_result(client::Client& supervisor, const client::Record& record, const ResultLabel& label,
                            Bytes limit);
// The result of a job that has no record on this host.
std::string encode_failure(Reason reason, const Error& cause, const ResultLabel& label);

struct FleetResult {
  // The record holds its logs and outputs. An omitted log is empty, and an omitted output is absent.
  client::Record record;
  std::string tenant;
  std::string key;
  std::string digest;
  std::string host;
  std::vector<std::string> omitted;
};

// Throws Code::invalid if the body is no result.
FleetResult decode_result(std::string_view body);

}  // namespace cordon::nats
