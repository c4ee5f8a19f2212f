// The fleet's names in NATS. Each subject holds its tenant as one token, so that permissions can name it.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace cordon::nats {

inline constexpr std::string_view jobs_stream = "CORDON_JOBS";
inline constexpr std::string_view results_stream = "CORDON_RESULTS";

inline constexpr std::string_view jobs_prefix = "cordon.jobs.";
inline constexpr std::string_view results_prefix = "cordon.results.";
// The results stream repeats here what it has recorded.
inline constexpr std::string_view done_prefix = "cordon.done.";

// A tenant's token also names its consumer, and must leave room in a protocol line for the longest key.
inline constexpr std::size_t longest_tenant_token = 200;

// Writes ~XX for what a token or a consumer's name cannot hold. With a % in that name, nats-server 2.9 garbles the
// subjects for acknowledgements.
std::string to_token(std::string_view name);
// Refuses any spelling but to_token()'s, since a second one would get around permissions.
Result<std::string> tenant_of_token(std::string_view token);

// `tenant` is a token in all of these.
std::string job_subject(std::string_view tenant);
std::string result_subject(std::string_view tenant, std::string_view key);
// Where the results stream keeps the digest of the first job that was submitted under a key.
std::string claim_subject(std::string_view tenant, std::string_view key);
// An acknowledgement names only a consumer and a sequence number, and a new stream uses the old one's numbers. So the
// name holds the stream's id, and a late acknowledgement reaches nobody.
std::string consumer_name(std::string_view tenant, std::string_view stream_id);

// Where to ask for the message that the results stream holds under a subject.
std::string lookup_subject(std::string_view subject);
// The action is one of JetStream's, like "INFO".
std::string stream_subject(std::string_view action, std::string_view stream);
std::string consumer_subject(std::string_view action, std::string_view consumer);

}  // namespace cordon::nats
