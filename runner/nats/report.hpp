// Shows the fleet's results as `cordon batch` shows a supervisor's. A job goes by the number of its line.
#pragma once

#include "runner/client/batch/report.hpp"
#include "runner/nats/result.hpp"

namespace cordon::nats {

using batch::Report;

// Line 0 keeps the id that the job had on its host.
void add_result(Report& report, std::size_t index, std::size_t line, FleetResult result);

}  // namespace cordon::nats
