#include "runner/nats/report.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"

namespace cordon::nats {
namespace {

Error omission(const FleetResult& result, JobId on_host) {
  constexpr std::size_t max_named = 5;
  auto names = fmt::to_string(fmt::join(result.omitted | std::views::take(max_named), ", "));
  if (result.omitted.size() > max_named) names += fmt::format(" and {} more", result.omitted.size() - max_named);
  return error(Code::too_large, "job {}: {} did not fit in a message; host {} has it as job {}",
               number(result.record.id), names, quoted(result.host), number(on_host));
}

}  // namespace

void add_result(Report& report, std::size_t index, std::size_t line, FleetResult result) {
  auto& record = result.record;
  const JobId on_host = record.id;
  if (line != 0) {
    record.id = JobId(static_cast<std::int64_t>(line));
    record.text.back() = ',';
    record.text += fmt::format(R"("line":{}}})", line);
  }
  if (!result.omitted.empty()) report.note_loss(omission(result, on_host));
  report.fetch(record, client::OutputFolder::Existing::replace);
  report.summary.add(record);
  report.printer.add(index, record);
}

}  // namespace cordon::nats
