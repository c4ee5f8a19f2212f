// The service's log: the journal, with fields, when stderr leads there, and stderr otherwise. Writing never blocks.
#pragma once

#include <string_view>

#include "base/units.hpp"

namespace cordon::log {

// Starts the thread that writes.
void start();
// Writes what is left, unless the log's reader is stuck.
void flush();

void info(std::string_view message);
void warning(std::string_view message);
void error(std::string_view message);

struct Fields {
  JobId job{};
  std::string_view tenant;
  std::string_view reason;
};

// What tenants can cause at any rate. Each kind is limited to a few lines a second, and says how many it left out.
// For the loop's thread only.
void job_failed(const Fields& fields, std::string_view message);
void refusal(const Fields& fields, std::string_view message);
void trouble(std::string_view message);

}  // namespace cordon::log
