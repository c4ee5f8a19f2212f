// Finds the NATS servers that can lose jobs which they have acknowledged.
#pragma once

#include <vector>

#include "runner/nats/broker.hpp"

namespace cordon::nats {

// Any account can ask for the servers' versions, but only the system account for their settings.
enum class Account { ordinary, system };

// Returns the warnings for the operator.
std::vector<std::string> check_servers(Broker& broker, Account account, std::int64_t replicas);

}  // namespace cordon::nats
