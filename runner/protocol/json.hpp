// Reads JSON.
#pragma once

#include <string>
#include <string_view>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/error.hpp"
#include "base/json_writer.hpp"

namespace cordon {

namespace json = boost::json;

// Throws Code::invalid, naming the cause and the column.
json::value parse_json(std::string_view text, json::storage_ptr storage = {});
// The same for text that a user wrote. It refuses a field that is given twice, and so many values that they would take
// much memory. A number in a job's env, params or labels becomes a string of the text that was written.
json::value parse_request(std::string_view text, json::storage_ptr storage = {});

// A field's text, or nothing if the field is absent or null.
std::string_view text_of(const json::object& object, std::string_view field);

}  // namespace cordon
