#include "runner/server/control/log.hpp"

#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <thread>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <spdlog/async.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <systemd/sd-journal.h>

#include "base/text.hpp"

namespace cordon::log {
namespace {

constexpr std::size_t queued_lines = 512;

// A line travels as its message, and then its fields as NAME=VALUE, one a line. Each part is printable.
class JournalSink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& line) override {
    const int priority = line.level == spdlog::level::info   ? LOG_INFO
                         : line.level == spdlog::level::warn ? LOG_WARNING
                                                             : LOG_ERR;
    const auto text = fmt::format("PRIORITY={}\nSYSLOG_IDENTIFIER=cordond\nMESSAGE={}", priority, line.payload);
    std::vector<iovec> fields;
    for (const auto field : split(text, '\n')) fields.push_back({const_cast<char*>(field.begin()), field.size()});
    ::sd_journal_sendv(fields.data(), static_cast<int>(fields.size()));
  }
  void flush_() override {}
};

bool stderr_is_journal() {
  static const bool is_journal = [] {
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat status{};
    return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
           fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
  }();
  return is_journal;
}

void write_line(spdlog::level::level_enum level, std::string_view message, const Fields& fields = {}) {
  auto text = printable(message);
  if (stderr_is_journal()) {
    if (fields.job != JobId{}) text += fmt::format("\nJOB={}", number(fields.job));
    if (!fields.tenant.empty()) text += "\nTENANT=" + printable(fields.tenant);
    if (!fields.reason.empty()) text += "\nREASON=" + printable(fields.reason);
  }
  spdlog::default_logger_raw()->log(level, text);
}

class Throttle {
 public:
  explicit Throttle(spdlog::level::level_enum level) : level_(level) {}

  template <class MakeText>
  void write(const Fields& fields, MakeText make_text) {
    constexpr Duration line_cost = 200ms;
    constexpr Duration burst = 50 * line_cost;
    const auto now = steady_now();
    if (paid_until_ - now >= burst) {
      ++left_out_;
      return;
    }
    paid_until_ = std::max(paid_until_, now) + line_cost;
    const auto skipped = std::exchange(left_out_, 0);
    write_line(level_, make_text() + (skipped > 0 ? fmt::format(" ({} like this left out)", skipped) : ""), fields);
  }

 private:
  spdlog::level::level_enum level_;
  Instant paid_until_;
  std::int64_t left_out_ = 0;
};

}  // namespace

void start() {
  spdlog::init_thread_pool(queued_lines, 1);
  if (stderr_is_journal()) {
    spdlog::set_default_logger(spdlog::create_async_nb<JournalSink>("cordond"));
  } else {
    spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_sink_st>("cordond"));
    spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  }
}

void flush() {
  // Once this marker has left the queue, the line before it has been written.
  spdlog::default_logger_raw()->flush();
  for (const auto until = steady_now() + 1s; spdlog::thread_pool()->queue_size() > 0 && steady_now() < until;) {
    std::this_thread::sleep_for(200us);
  }
}

void info(std::string_view message) { write_line(spdlog::level::info, message); }
void warning(std::string_view message) { write_line(spdlog::level::warn, message); }
void error(std::string_view message) { write_line(spdlog::level::err, message); }

void job_failed(const Fields& fields, std::string_view message) {
  static Throttle throttle(spdlog::level::info);
  throttle.write(fields, [&] {
    return fmt::format("job {} of tenant {} failed ({}): {}", number(fields.job), quoted(fields.tenant), fields.reason,
                       message);
  });
}

void refusal(const Fields& fields, std::string_view message) {
  static Throttle throttle(spdlog::level::warn);
  throttle.write(fields, [&] { return fmt::format("refused a request ({}): {}", fields.reason, message); });
}

void trouble(std::string_view message) {
  static Throttle throttle(spdlog::level::err);
  throttle.write({}, [&] { return std::string(message); });
}

}  // namespace cordon::log
