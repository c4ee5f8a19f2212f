#include "tests/bench/growth.hpp"

#include <algorithm>

namespace cordon::bench {

void Trial::time(std::string_view work, const std::function<void()>& action) {
  sync_disk(state_dir());
  const pid_t pid = supervisor_pid();
  // Resets VmHWM.
  write_file(fmt::format("/proc/{}/clear_refs", pid), "5");
  const double cpu_before = cpu_seconds();
  const double seconds = seconds_for(action);
  const bool restarted = supervisor_pid() != pid;
  steps_.push_back({fmt::format(fmt::runtime(work), with_commas(size)), seconds,
                    cpu_seconds() - (restarted ? 0 : cpu_before), peak_bytes()});
}

void Trial::time_command(std::string_view work, const Command& command) {
  Cost cost;
  time(work, [&] { cost = cost_of(command); });
  steps_.back().client_peak = cost.peak_bytes;
}

void Trial::time_client(std::string_view work, const Args& arguments, const std::filesystem::path& output) {
  time_command(work, client(arguments, output));
}

void Trial::time_download(std::string_view work, std::string_view target, const std::filesystem::path& output) {
  const Args curl{"/usr/bin/curl", "-fsS", "--unix-socket", socket(), fmt::format("http://cordon{}", target)};
  time(work, [&] { Running({curl, files().path(), output}).finish(); });
}

void Trial::require_line_count(std::string_view file, std::int64_t expected) const {
  const auto lines = std::ranges::count(read_file(files() / file), '\n');
  require(lines == expected, "{} has {} lines, not {}", file, lines, expected);
}

void measure_growth(Report& report, int full_size, const std::function<void(Trial&)>& steps) {
  const auto run = [&](int size) {
    Trial trial(size);
    steps(trial);
    return trial.steps();
  };
  const int tenth = report.size(full_size / 10);
  const auto small = run(tenth);
  const auto large = run(tenth * 10);
  for (std::size_t index = 0; index < large.size(); ++index) {
    const auto& [work, seconds, cpu, peak, client_peak] = large[index];
    // A step may not involve the supervisor.
    const double small_cpu = small[index].supervisor_cpu;
    const auto cpu_growth = small_cpu > 100e-6 ? format_figure(cpu / small_cpu, Unit::times) : "";
    report.add({work, format_figure(seconds, Unit::seconds), format_figure(seconds / small[index].seconds, Unit::times),
                format_figure(cpu, Unit::seconds), cpu_growth, format_figure(peak, Unit::bytes),
                client_peak > 0 ? format_figure(client_peak, Unit::bytes) : ""});
  }
}

}  // namespace cordon::bench
