// A job as a message in the jobs stream.
#pragma once

#include <optional>

#include "runner/nats/broker.hpp"
#include "runner/protocol/job_spec.hpp"

namespace cordon::nats {

// Throws Code::invalid, naming the field, for what works on one host only.
void check_portable(const JobSpec& spec);
[[noreturn]] void refuse_local_file(std::string_view field);

// The digest is equal for equal jobs, whatever their keys. A result holds it, so that a key's reuse can be told from a
// replay.
std::string job_digest(std::string_view canonical);

// Starts the message ids that `submit` makes up. Nothing is recorded under them, which saves a lookup for each job.
inline constexpr std::string_view new_key_prefix = "cordon-";

// One delivery of a job to this host.
struct Delivery {
  // Where acknowledgements go.
  std::string reply;
  // False for the first delivery under a key that is new.
  bool may_have_result = false;
  // The job's key on this host. It holds the time of publication, since a new stream uses old sequence numbers.
  std::string local_key;
  // The key that names the result: the job's own, or else its message's id, or else the local key.
  std::string key;
  std::string digest;
  // The job as the supervisor gets it. Its deadline counts from the publication, and its delay is not_before.
  std::string line;
  Timestamp not_before;
  // Why the job can never run.
  std::optional<Error> refusal;

  // Gives the line the next of a series of keys, which is the same for every delivery.
  void change_line_key() { line.insert(line.rfind('"'), "+"); }
};

// Returns nothing if the message is not from the jobs stream.
std::optional<Delivery> read_delivery(const Message& message);

}  // namespace cordon::nats
