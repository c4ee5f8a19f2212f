#include "base/error.hpp"

#include <sysexits.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

namespace cordon {
namespace {

using enum ErrorKind;

constexpr int runner_fault = 125;

constexpr auto codes = std::to_array<CodeInfo>({
    {Code::usage, "usage", mistake, 400, EX_USAGE},
    {Code::invalid, "invalid", mistake, 400, EX_DATAERR},
    {Code::malformed_request, "malformed_request", mistake, 400, EX_DATAERR},
    {Code::request_timeout, "request_timeout", mistake, 408, EX_TEMPFAIL},
    {Code::too_large, "too_large", mistake, 413, EX_DATAERR},
    {Code::not_found, "not_found", mistake, 404, EX_NOINPUT},
    {Code::removed, "removed", mistake, 410, EX_NOINPUT},
    {Code::unknown_file, "unknown_file", mistake, 400, EX_NOINPUT},
    {Code::method_not_allowed, "method_not_allowed", mistake, 405, EX_USAGE},
    {Code::key_reused, "key_reused", mistake, 422, EX_DATAERR},
    {Code::not_finished, "not_finished", mistake, 409, EX_DATAERR},
    {Code::batch_stopped, "batch_stopped", mistake, 409, 1},
    {Code::forbidden, "forbidden", mistake, 403, EX_NOPERM},
    {Code::tenant_required, "tenant_required", mistake, 403, EX_NOPERM},
    {Code::over_ceiling, "over_ceiling", mistake, 403, EX_NOPERM},
    {Code::queue_full, "queue_full", refusal, 429, EX_TEMPFAIL},
    {Code::quota_queued, "quota_queued", refusal, 429, EX_TEMPFAIL},
    {Code::quota_storage, "quota_storage", refusal, 429, EX_TEMPFAIL},
    {Code::quota_rate, "quota_rate", refusal, 429, EX_TEMPFAIL},
    {Code::quota_cpu, "quota_cpu", refusal, 429, EX_TEMPFAIL},
    {Code::busy, "busy", refusal, 503, EX_TEMPFAIL},
    {Code::draining, "draining", refusal, 503, EX_TEMPFAIL},
    {Code::shutting_down, "shutting_down", refusal, 503, EX_TEMPFAIL},
    {Code::disk_full, "disk_full", refusal, 503, EX_TEMPFAIL},
    {Code::storage_error, "storage_error", refusal, 503, EX_TEMPFAIL},
    {Code::no_supervisor, "no_supervisor", fault, 503, EX_UNAVAILABLE},
    {Code::internal, "internal", fault, 500, runner_fault},
});

static_assert([] {
  for (std::size_t i = 0; i < codes.size(); ++i) {
    if (codes[i].code != static_cast<Code>(i)) return false;
  }
  return codes.back().code == Code::internal;
}());

}  // namespace

const CodeInfo& info(Code code) { return codes.at(static_cast<std::size_t>(code)); }

std::optional<Code> parse_code(std::string_view name) {
  const auto* found = std::ranges::find(codes, name, &CodeInfo::name);
  return found == codes.end() ? std::nullopt : std::optional(found->code);
}

Error Error::within(std::string_view context) const {
  Error wrapped = *this;
  static_cast<std::runtime_error&>(wrapped) = std::runtime_error(fmt::format("{}: {}", context, what()));
  return wrapped;
}

Error Error::advising(std::string_view new_advice) const {
  Error advised = *this;
  static_cast<std::runtime_error&>(advised) = std::runtime_error(fmt::format("{}; {}", cause(), new_advice));
  advised.advice = new_advice;
  return advised;
}

std::string_view Error::cause() const {
  const std::string_view message = what();
  return message.substr(0, message.size() - (advice.empty() ? 0 : advice.size() + 2));
}

void throw_errno(std::string_view step, int number) {
  const bool full = number == ENOSPC || number == EDQUOT;
  throw error(full ? Code::disk_full : Code::internal, "{}: {}", step, std::generic_category().message(number));
}

}  // namespace cordon
