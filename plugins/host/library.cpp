#include "plugins/host/library.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <vector>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "base/error.hpp"

namespace cordon::plugin_host {
namespace {

constexpr int highest_exit_code = 255;

Streams& streams_of(cordon_job* job) { return *static_cast<Streams*>(job->host); }

// Streams throw only if the worker is gone. That ends the process, since no exception may cross the library's frames.
std::size_t read_stdin(cordon_job* job, void* buffer, std::size_t size) noexcept {
  return streams_of(job).read({static_cast<char*>(buffer), size});
}

void write_stream(cordon_job* job, int stream, const void* bytes, std::size_t size) noexcept {
  const std::string_view piece(static_cast<const char*>(bytes), size);
  if (stream == CORDON_STDOUT) {
    streams_of(job).write_out(piece);
  } else {
    streams_of(job).write_err(piece);
  }
}

void flush_stdout(cordon_job* job) noexcept { streams_of(job).flush(); }

// Replaces the JSON value by its text, which the result points into.
cordon_param to_param(boost::json::key_value_pair& entry) {
  cordon_param param{.name = entry.key_c_str()};
  auto& value = entry.value();
  if (value.is_bool()) {
    param.integer = value.get_bool() ? 1 : 0;
    value = value.get_bool() ? "true" : "false";
  } else if (value.is_int64()) {
    param.integer = value.get_int64();
    param.number = static_cast<double>(param.integer);
    value = std::to_string(param.integer);
  } else if (value.is_double()) {
    param.number = value.get_double();
    value = fmt::format("{}", param.number);
  }
  param.text = value.as_string().c_str();
  return param;
}

}  // namespace

Library::Library(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw error(Code::invalid, "cannot load the library: {}", dlerror());
  const auto* abi = static_cast<const std::uint32_t*>(dlsym(library, "cordon_plugin_abi"));
  if (abi == nullptr) {
    throw error(Code::invalid, "{} has no symbol cordon_plugin_abi; write CORDON_PLUGIN; in one of its files", path);
  }
  if (*abi != CORDON_PLUGIN_ABI) {
    throw error(Code::invalid,
                "{} was built for plugin ABI {}, and this Cordon has ABI {}; build it again with its header", path,
                *abi, CORDON_PLUGIN_ABI);
  }
  run_ = reinterpret_cast<decltype(run_)>(dlsym(library, "cordon_plugin_run"));
  if (run_ == nullptr) throw error(Code::invalid, "{} has no symbol cordon_plugin_run; define that function", path);
  const auto start = reinterpret_cast<decltype(&cordon_plugin_start)>(dlsym(library, "cordon_plugin_start"));
  if (const char* why = start == nullptr ? nullptr : start())
    throw error(Code::invalid, "{} did not start: {}", path, why);
}

int Library::run(const Request& request, Streams& streams) const {
  auto values = boost::json::parse(request.parameters);
  std::vector<cordon_param> params;
  for (auto& entry : values.as_object()) params.push_back(to_param(entry));
  cordon_job job{.id = number(request.job),
                 .attempt = request.attempt,
                 .params = params.data(),
                 .param_count = params.size(),
                 .read = read_stdin,
                 .write = write_stream,
                 .flush = flush_stdout,
                 .host = &streams};
  const int exit_code = run_(&job);
  // What the library printed belongs to this job, not the next.
  std::fflush(stdout);
  // Masking would turn 256 into success.
  return exit_code >= 0 && exit_code <= highest_exit_code ? exit_code : highest_exit_code;
}

}  // namespace cordon::plugin_host
