#include "base/limits.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {
namespace {

constexpr std::int64_t micros(Duration duration) { return duration.count(); }
constexpr std::int64_t one_year = micros(std::chrono::days(365));
constexpr std::int64_t most_bytes = (65536_GiB).count;

constexpr std::array<LimitOption, limit_count> limit_table{{
    {Limit::timeout, "timeout", LimitUnit::duration, micros(1h), micros(1ms), one_year, "Wall time of one attempt"},
    {Limit::stall_timeout, "stall_timeout", LimitUnit::duration, 0, micros(10ms), one_year,
     "Longest time with neither CPU progress nor output"},
    {Limit::cpu_time, "cpu_time", LimitUnit::duration, 0, micros(1ms), one_year, "CPU time of all its processes"},
    {Limit::cpus, "cpus", LimitUnit::cores, 0, 10, 4096'000, "CPU rate, in cores"},
    {Limit::memory, "memory", LimitUnit::bytes, (1_GiB).count, (1_MiB).count, most_bytes,
     "Memory of all its processes, with no swap"},
    {Limit::pids, "pids", LimitUnit::count, 256, 1, 1 << 20, "Processes and threads"},
    {Limit::disk, "disk", LimitUnit::bytes, (512_MiB).count, (4_KiB).count, most_bytes, "Writable space"},
    {Limit::output_limit, "output_limit", LimitUnit::bytes, (64_MiB).count, 1, most_bytes,
     "Size of stdout and of stderr, each"},
    {Limit::stack, "stack", LimitUnit::bytes, (8_MiB).count, (128_KiB).count, most_bytes, "Stack of each process"},
}};

std::int64_t parse_in_unit(LimitUnit unit, std::string_view text) {
  switch (unit) {
    case LimitUnit::duration:
      return parse_duration(text).count();
    case LimitUnit::bytes:
      return parse_bytes(text).count;
    case LimitUnit::cores:
      return std::llrint(std::clamp(parse_decimal(text), -1.0, 1e9) * 1000);
    case LimitUnit::count:
      break;
  }
  return parse_integer(text);
}

}  // namespace

std::int64_t LimitOption::parse(std::string_view text) const {
  const auto value = parse_in_unit(unit, text);
  if (value < least || value > most) {
    throw error(Code::invalid, "{} is out of range; it must be from {} to {}", quoted(text), show(least), show(most));
  }
  return value;
}

std::string LimitOption::show(std::int64_t value) const {
  if (unit == LimitUnit::duration) return to_string(Duration(value));
  return unit == LimitUnit::bytes ? to_string(Bytes{value}) : exact(value);
}

std::string LimitOption::exact(std::int64_t value) const {
  if (unit == LimitUnit::duration) return fmt::format("{}us", value);
  return unit == LimitUnit::cores ? fmt::format("{}", static_cast<double>(value) / 1000) : std::to_string(value);
}

std::span<const LimitOption> limit_options() { return limit_table; }

const LimitOption* find_limit(std::string_view name) {
  const auto* found = std::ranges::find(limit_table, name, &LimitOption::name);
  return found == limit_table.end() ? nullptr : found;
}

Limits Limits::over(const Limits& defaults) const {
  Limits merged;
  for (std::size_t i = 0; i < limit_count; ++i) merged.values[i] = values[i] != 0 ? values[i] : defaults.values[i];
  return merged;
}

Limits Limits::standard() {
  Limits limits;
  for (const auto& option : limit_table) limits[option.limit] = option.standard;
  return limits;
}

}  // namespace cordon
