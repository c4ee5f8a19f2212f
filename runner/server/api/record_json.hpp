// Jobs' records and attempts as JSON.
#pragma once

#include "base/json_writer.hpp"
#include "store/records.hpp"

namespace cordon::api {

JsonObject record_json(const store::Record& record, std::string_view waiting_for = {});
JsonObject attempt_json(const store::Ending& attempt);

}  // namespace cordon::api
