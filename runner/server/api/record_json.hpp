// Job records as JSON text. They are written straight into the answer, since a batch asks for thousands a second.
#pragma once

#include <string>

#include "runner/protocol/json.hpp"
#include "store/records.hpp"

namespace cordon::api {

void append_record(std::string& out, const store::Record& record, std::string_view waiting_for = {});
void append_attempt(std::string& out, const store::Ending& attempt);

// A member for each state.
json::object counts_json(const store::Counts& counts);

inline double milliseconds(Duration time) { return static_cast<double>(time.count()) / 1000; }

}  // namespace cordon::api
