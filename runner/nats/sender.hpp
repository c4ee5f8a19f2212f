// Publishes a source's jobs and gathers their results, with no permission beyond the tenant's own subjects.
#pragma once

#include "runner/client/batch/job_source.hpp"
#include "runner/nats/broker.hpp"
#include "runner/nats/report.hpp"

namespace cordon::nats {

struct SendOptions {
  std::string tenant;
  // Makes the run resumable. May be empty.
  std::string name;
  client::WhenFull when_full = client::WhenFull::wait;
  // Prints each job's key once the stream has it, and waits for no result.
  bool detach = false;
  bool as_json = false;
  bool progress_bar = true;
  // How long the jobs stream may be silent.
  Duration reconnect{};
};

// Returns the exit status.
int send_jobs(Broker& broker, batch::JobSource& source, client::StopFlag& stop, const SendOptions& options,
              Report& report);

// Throws Code::invalid if the message is not the result that its subject says.
FleetResult read_result(const Message& message, std::string_view tenant, std::string_view key);

}  // namespace cordon::nats
