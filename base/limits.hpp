// A job's resource limits. One table defines them for the CLI, JSON, the config file and plugin manifests.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace cordon {

enum class Limit { timeout, stall_timeout, cpu_time, cpus, memory, pids, disk, output_limit, stack };
inline constexpr std::size_t limit_count = 9;

// Values are kept as microseconds, bytes, thousandths of a core, or a count.
enum class LimitUnit { duration, bytes, cores, count };

struct LimitOption {
  Limit limit;
  std::string_view name;
  LimitUnit unit;
  std::int64_t standard;
  std::int64_t least;
  std::int64_t most;
  std::string_view help;

  // Throws if the text is no value of this unit, or is out of range.
  [[nodiscard]] std::int64_t parse(std::string_view text) const;
  // The value rounded, for messages.
  [[nodiscard]] std::string show(std::int64_t value) const;
  // Text that parse() reads back as the same value.
  [[nodiscard]] std::string exact(std::int64_t value) const;
};

std::span<const LimitOption> limit_options();
const LimitOption* find_limit(std::string_view name);

// Zero means not set and, once the defaults are applied, no limit.
struct Limits {
  std::array<std::int64_t, limit_count> values{};

  std::int64_t& operator[](Limit limit) { return values[static_cast<std::size_t>(limit)]; }
  std::int64_t operator[](Limit limit) const { return values[static_cast<std::size_t>(limit)]; }
  bool operator==(const Limits&) const = default;

  [[nodiscard]] Duration timeout() const { return Duration((*this)[Limit::timeout]); }
  [[nodiscard]] Duration stall_timeout() const { return Duration((*this)[Limit::stall_timeout]); }
  [[nodiscard]] Duration cpu_time() const { return Duration((*this)[Limit::cpu_time]); }
  [[nodiscard]] std::int64_t millicores() const { return (*this)[Limit::cpus]; }
  [[nodiscard]] Bytes memory() const { return {(*this)[Limit::memory]}; }
  [[nodiscard]] std::int64_t pids() const { return (*this)[Limit::pids]; }
  [[nodiscard]] Bytes disk() const { return {(*this)[Limit::disk]}; }
  [[nodiscard]] Bytes output_limit() const { return {(*this)[Limit::output_limit]}; }
  [[nodiscard]] Bytes stack() const { return {(*this)[Limit::stack]}; }

  // These limits, with each one that is not set taken from `defaults`.
  [[nodiscard]] Limits over(const Limits& defaults) const;
  static Limits standard();
};

}  // namespace cordon
