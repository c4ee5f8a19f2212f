#include "tests/bench/growth.hpp"
#include "tests/e2e/nats_support.hpp"

namespace cordon::bench {

void wide_fleet(Report& report) {
  measure_growth(report, 50'000, [](Trial& trial) {
    test::Fleet fleet;
    fleet.set_up();
    const auto bridge = fleet.bridge(trial);
    const auto submit = [&](const Args& arguments) -> Command {
      return {Args{test::program("cordon-nats"), "submit", "--server", fleet.url()} + arguments, trial.files().path(),
              "printed"};
    };
    const auto copies = [&](int count, const std::string& job) {
      return trial.files().write("jobs.jsonl", lines_of(count, [&](int) { return job; })).string();
    };
    const auto named = submit({"--name", "many", sha256_batch(trial, trial.size).back()});
    trial.time_command("{} jobs through the bridge, as a named batch", named);
    trial.require_line_count("printed", trial.size);
    trial.time_command("The same again, which only reads their results", named);
    trial.require_line_count("printed", trial.size);

    const int few = trial.size / 100;
    trial.time_command("A hundredth as many that each sleep for 20 ms",
                       submit({copies(few, R"({"command":["sleep","0.02"]})")}));
    trial.time_command("As many that each log 575 KiB", submit({copies(few, R"({"command":["seq","100000"]})")}));
    trial.require_line_count("printed", std::int64_t{few} * 100'000);
    const auto file = copies(1, R"({"command":["/bin/true"]})");
    trial.time("As many tenants, with one job each", [&] {
      for (int tenant = 0; tenant < few; ++tenant)
        Running(submit({"--detach", "--tenant", fmt::format("t{}", tenant), file})).finish();
      fleet.await_messages("CORDON_JOBS", 0);
    });
    fleet.await_messages("CORDON_RESULTS", trial.size + 3 * few);
  });
}

}  // namespace cordon::bench
