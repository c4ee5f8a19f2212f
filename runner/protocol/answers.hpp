// The API's answers that both its ends know, to JSON and back.
#pragma once

#include "base/job_sets.hpp"
#include "runner/protocol/json.hpp"

namespace cordon {

// An error is application/problem+json.
JsonObject json_form(const Error& failure);
Error parse_problem(const json::value& problem);

// A member for each state.
JsonObject json_form(const Counts& counts);
Counts parse_counts(const json::object& fields);

JsonObject json_form(Acted acted);
Acted parse_acted(const json::object& fields);

JsonObject json_form(Admitted job);
JsonObject json_form(const BulkAdmitted& admitted);
BulkAdmitted parse_bulk_admitted(const json::value& answer);

}  // namespace cordon
