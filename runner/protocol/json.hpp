#pragma once

#include <string>
#include <string_view>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/error.hpp"

namespace cordon {

namespace json = boost::json;

// Throws Code::invalid, naming the cause and the column.
json::value parse_json(std::string_view text, json::storage_ptr storage = {});
// The same for a client's text, which may not hold so many values that they would take much memory.
json::value parse_request(std::string_view text, json::storage_ptr storage = {});

// Appends valid UTF-8 text as a JSON string.
void append_json_string(std::string& out, std::string_view text);

// An error as application/problem+json, and back.
json::object to_problem(const Error& failure);
Error from_problem(const json::value& problem);

}  // namespace cordon
