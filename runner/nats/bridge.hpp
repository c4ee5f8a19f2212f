// Feeds the local supervisor from the jobs stream, with a TenantBridge for each tenant that has jobs there.
#pragma once

#include "runner/client/client.hpp"
#include "runner/nats/broker.hpp"

namespace cordon::nats {

struct WorkOptions {
  // The only tenant to serve, or empty.
  std::string tenant;
  // This host's name in results.
  std::string host;
  Duration ack_wait{};
  Duration shutdown_timeout{};
  // Leaves logs and outputs with the supervisor after they are recorded.
  bool keep_local = false;
};

// Ends once the flag is raised, unstarted jobs are returned, and the others have ended or had their time.
void run_bridge(Broker& broker, client::Client& supervisor, const WorkOptions& options, const client::StopFlag& stop);

}  // namespace cordon::nats
