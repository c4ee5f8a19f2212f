#pragma once

#include <cordon/plugin.h>

#include "plugins/host/streams.hpp"

namespace cordon::plugin_host {

// A library plugin, loaded for the life of the process.
class Library {
 public:
  // Runs the library's constructors and its start function. Throws, saying what its author must change.
  explicit Library(const char* path);

  // Gives the exit code, from 0 to 255.
  int run(const Request& request, Streams& streams) const;

 private:
  decltype(&cordon_plugin_run) run_ = nullptr;
};

}  // namespace cordon::plugin_host
