// One error type from the store to the terminal. Its code decides the HTTP status and the CLI's exit status.
#pragma once

#include <cerrno>
#include <chrono>
#include <expected>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace cordon {

enum class Code {
  usage,
  invalid,
  malformed_request,
  request_timeout,
  too_large,
  not_found,
  removed,
  unknown_file,
  method_not_allowed,
  key_reused,
  not_finished,
  batch_stopped,
  forbidden,
  tenant_required,
  over_ceiling,
  queue_full,
  quota_queued,
  quota_storage,
  quota_rate,
  quota_cpu,
  busy,
  draining,
  shutting_down,
  disk_full,
  storage_error,
  no_supervisor,
  internal,
};

// After a mistake the same request would fail again. After a refusal it may pass later. A fault is the service's own.
enum class ErrorKind { mistake, refusal, fault };

struct CodeInfo {
  Code code;
  std::string_view name;
  ErrorKind kind;
  int http_status;
  int exit_status;
};

const CodeInfo& info(Code code);
std::optional<Code> parse_code(std::string_view name);
inline bool is_temporary(Code code) { return info(code).kind == ErrorKind::refusal; }
inline bool is_mistake(Code code) { return info(code).kind == ErrorKind::mistake; }

// The message says what happened, to what, and what to do next.
class Error : public std::runtime_error {
 public:
  Error(Code its_code, const std::string& message) : std::runtime_error(message), code(its_code) {}

  // The same error with "CONTEXT: " before its message.
  [[nodiscard]] Error within(std::string_view context) const;
  // The same error with the message "CAUSE; ADVICE".
  [[nodiscard]] Error advising(std::string_view new_advice) const;
  // The message without its advice.
  [[nodiscard]] std::string_view cause() const;

  Code code;
  // The end of the message, where that is only of use to whoever made the request.
  std::string advice;
  std::chrono::milliseconds retry_after{};
  // False for a refusal that no running or queued work will end: only a person can make room.
  bool waitable = true;
  // The line of a bulk request that caused the error, from 1.
  std::size_t line = 0;
};

template <class T = void>
using Result = std::expected<T, Error>;

template <class... Args>
Error error(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

// Calls `step`, and puts "CONTEXT: " before the message of any Error from it.
template <class Step>
auto in_context(std::string_view context, const Step& step) {
  try {
    return step();
  } catch (const Error& failure) {
    throw failure.within(context);
  }
}

// Throws "STEP: strerror": as disk_full where that is the cause, else as internal.
[[noreturn]] void throw_errno(std::string_view step, int number = errno);

// Passes on a system call's result, or throws if the result is negative.
template <class T>
T checked(T result, std::string_view step) {
  if (result < 0) throw_errno(step);
  return result;
}

}  // namespace cordon
