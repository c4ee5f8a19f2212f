// A C++17 layer over <cordon/plugin.h>. A plugin is a class:
//
//   struct Hello {
//     int operator()(cordon::plugin::Job& job) {
//       job.write("hello\n");
//       return 0;
//     }
//   };
//   CORDON_PLUGIN_CLASS(Hello);
//
// The class is constructed once in each process, so load a model there. An exception from the constructor fails
// the start; one from a job is written to that job's stderr, and the job exits with 1.
#pragma once

#include <cordon/plugin.h>

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cordon::plugin {

class Job {
 public:
  explicit Job(cordon_job& job) : job_(&job) {}

  [[nodiscard]] std::int64_t id() const { return job_->id; }
  [[nodiscard]] std::uint32_t attempt() const { return job_->attempt; }

  // The four getters throw if the manifest has no such parameter.
  [[nodiscard]] std::string_view text(const char* name) const { return param(name).text; }
  [[nodiscard]] std::int64_t integer(const char* name) const { return param(name).integer; }
  [[nodiscard]] double number(const char* name) const { return param(name).number; }
  [[nodiscard]] bool flag(const char* name) const { return param(name).integer != 0; }

  // Calls `consume` with each piece of stdin, as a std::string_view.
  template <class Consume>
  void read_pieces(Consume&& consume) {
    char buffer[64 * 1024];
    while (const auto size = job_->read(job_, buffer, sizeof buffer)) consume(std::string_view(buffer, size));
  }

  std::string read_all() {
    std::string all;
    read_pieces([&](std::string_view piece) { all += piece; });
    return all;
  }

  void write(std::string_view bytes) { job_->write(job_, CORDON_STDOUT, bytes.data(), bytes.size()); }
  void write_error(std::string_view bytes) { job_->write(job_, CORDON_STDERR, bytes.data(), bytes.size()); }
  void flush() { job_->flush(job_); }

 private:
  const cordon_param& param(const char* name) const {
    const auto* found = cordon_find_param(job_, name);
    if (found == nullptr) throw std::invalid_argument(std::string("plugin.toml has no parameter named ") + name);
    return *found;
  }

  cordon_job* job_;
};

namespace detail {

// No exception may cross the C interface.
inline std::string describe_current_exception() {
  try {
    throw;
  } catch (const std::exception& failure) {
    return failure.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

template <class Plugin>
Plugin& instance() {
  static Plugin plugin;
  return plugin;
}

template <class Plugin>
const char* start() noexcept {
  try {
    instance<Plugin>();
    return nullptr;
  } catch (...) {
    static const std::string why = describe_current_exception();
    return why.c_str();
  }
}

template <class Plugin>
int run(cordon_job& raw) noexcept {
  Job job(raw);
  try {
    return instance<Plugin>()(job);
  } catch (...) {
    job.write_error(describe_current_exception() + '\n');
    return 1;
  }
}

}  // namespace detail
}  // namespace cordon::plugin

// Write this once, outside any namespace.
#define CORDON_PLUGIN_CLASS(Class)                                                            \
  const char* cordon_plugin_start() { return cordon::plugin::detail::start<Class>(); }        \
  int cordon_plugin_run(cordon_job* job) { return cordon::plugin::detail::run<Class>(*job); } \
  CORDON_PLUGIN
