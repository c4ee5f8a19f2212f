#include "base/error.hpp"

#include <sysexits.h>

#include <array>
#include <system_error>
#include <utility>

namespace cordon {
namespace {

constexpr int runner_fault = 125;

constexpr auto codes = std::to_array<CodeInfo>({
    {Code::usage, "usage", 400, EX_USAGE},
    {Code::invalid, "invalid", 400, EX_DATAERR},
    {Code::malformed_request, "malformed_request", 400, EX_DATAERR},
    {Code::request_timeout, "request_timeout", 408, EX_TEMPFAIL},
    {Code::too_large, "too_large", 413, EX_DATAERR},
    {Code::not_found, "not_found", 404, EX_NOINPUT},
    {Code::removed, "removed", 410, EX_NOINPUT},
    {Code::unknown_file, "unknown_file", 400, EX_NOINPUT},
    {Code::method_not_allowed, "method_not_allowed", 405, EX_USAGE},
    {Code::key_reused, "key_reused", 422, EX_DATAERR},
    {Code::not_finished, "not_finished", 409, EX_DATAERR},
    {Code::batch_stopped, "batch_stopped", 409, 1},
    {Code::forbidden, "forbidden", 403, EX_NOPERM},
    {Code::tenant_required, "tenant_required", 403, EX_NOPERM},
    {Code::over_ceiling, "over_ceiling", 403, EX_NOPERM},
    {Code::queue_full, "queue_full", 429, EX_TEMPFAIL},
    {Code::quota_queued, "quota_queued", 429, EX_TEMPFAIL},
    {Code::quota_storage, "quota_storage", 429, EX_TEMPFAIL},
    {Code::quota_rate, "quota_rate", 429, EX_TEMPFAIL},
    {Code::quota_cpu, "quota_cpu", 429, EX_TEMPFAIL},
    {Code::busy, "busy", 503, EX_TEMPFAIL},
    {Code::draining, "draining", 503, EX_TEMPFAIL},
    {Code::shutting_down, "shutting_down", 503, EX_TEMPFAIL},
    {Code::disk_full, "disk_full", 503, EX_TEMPFAIL},
    {Code::storage_error, "storage_error", 503, EX_TEMPFAIL},
    {Code::no_supervisor, "no_supervisor", 503, EX_UNAVAILABLE},
    {Code::internal, "internal", 500, runner_fault},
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
  for (const auto& entry : codes) {
    if (entry.name == name) return entry.code;
  }
  return std::nullopt;
}

bool is_temporary(Code code) { return code >= Code::queue_full && code <= Code::storage_error; }

Error Error::within(std::string_view context) const {
  Error wrapped = *this;
  static_cast<std::runtime_error&>(wrapped) = std::runtime_error(fmt::format("{}: {}", context, what()));
  return wrapped;
}

void throw_errno(std::string_view step, int number) {
  const bool full = number == ENOSPC || number == EDQUOT;
  throw error(full ? Code::disk_full : Code::internal, "{}: {}", step, std::generic_category().message(number));
}

}  // namespace cordon
