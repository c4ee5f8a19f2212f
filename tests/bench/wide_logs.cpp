#include "tests/bench/growth.hpp"

namespace cordon::bench {

void wide_logs(Report& report) {
  measure_growth(report, 400, [](Trial& trial) {
    const auto bytes = trial.size * static_cast<std::uintmax_t>(mebibyte);
    const auto require_whole = [&] { require(file_size(trial.files() / "log") == bytes, "the log is not whole"); };
    const Args job{"--output-limit", "1G", "--", "sh", "-c", fmt::format("yes a line of a log | head -c {}", bytes)};
    // What the kernel alone takes for that much page cache, which in a virtual machine may grow faster than the size.
    trial.time("With no Cordon: {} MiB written to two files and synced", [&] {
      Running({{"/bin/sh", "-c", job.back() + " | tee kept >plain; sync kept"}, trial.files().path()}).finish();
    });
    trial.time_client("`run` of a job that logs {} MiB", Args{"run"} + job, "log");
    require_whole();
    trial.time_client("`batch` of it", Args{"batch", "--array", "1"} + job, "log");
    require_whole();
    trial.time_client("`logs` of it", {"logs", "1"}, "log");
    require_whole();
    trial.time_download("The same over HTTP", "/v1/jobs/1/stdout", "log");
    require_whole();
    trial.time_client("That log as `--stdin`", {"run", "--stdin", "log", "--", "wc", "-c"}, "size");
    require_lines(trial.files() / "size", fmt::format("{}\n", bytes));
    trial.time_client("That log as `--output`", {"run", "--input", "log:source", "--output", "log", "--output-dir",
                                                 "out", "--", "cp", "source", "log"});
    require(file_size(trial.files() / "out/log") == bytes, "the output is not whole");
    trial.time_download("A backup of it all", "/v1/backup");
  });
}

}  // namespace cordon::bench
