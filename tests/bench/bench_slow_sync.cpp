#include "tests/bench/peers.hpp"
#include "tests/bench/report.hpp"
#include "tests/bench/subject.hpp"
#include "tests/support/faulty_disk.hpp"

namespace cordon::bench {

namespace {

// A batch with --max-failures waits for a commit after each failure. Other tenants must not wait with it.
void compare_beside_failures(Report& report) {
  const int jobs = report.size(1000);
  const Subject subject(test::ServiceOptions{.environment = test::slow_syncs(10ms)});
  const auto time_batch = [&] { return seconds_for(subject.client(true_batch(jobs))); };
  const auto beside_failures = [&] {
    const auto failed = subject.count("failed");
    Running(subject.client({"batch", "--tenant", "failing", "--detach", "--max-failures", "5000", "--array", "1-5000",
                            "--", "/bin/false"}))
        .finish();
    const double seconds = time_batch();
    require(subject.count("failed") > failed && subject.count("queued") > 0, "no batch was failing meanwhile");
    Running(subject.client({"cancel", "--tenant", "failing", "--all"})).finish();
    return seconds;
  };
  const auto times = interleave(report.rounds(5), {beside_failures, time_batch});
  report.compare(fmt::format("{} jobs with syncs slowed by 10 ms, while another tenant's batch fails towards its "
                             "`--max-failures`",
                             with_commas(jobs)),
                 Unit::seconds, times[0], "the same jobs alone", times[1]);
}

}  // namespace

void bench_slow_sync(Report& report) {
  const int jobs = report.size(5000);
  const Subject subject(test::ServiceOptions{.environment = test::slow_syncs(3ms)});
  const auto times = time_one_run(subject, report.rounds(101));
  require(percentile(times[0], 0) >= 0.003, "a job took less than one slowed sync, so the syncs were not slowed");
  const auto rates = interleave(
      report.rounds(7),
      {[&] { return subject.rate_of(jobs, subject.client(true_batch(jobs))); }, [&] { return xargs_rate(jobs); }});
  report.compare(fmt::format("{} `/bin/true` jobs, with syncs slowed by 3 ms", with_commas(jobs)), Unit::per_second,
                 rates[0], "bare `xargs -P2 -n1`", rates[1]);
  report.compare("One `cordon run -- /bin/true`, with the same syncs", Unit::seconds, times[0],
                 "one `bwrap --unshare-all`", times[1]);
  compare_beside_failures(report);
}

}  // namespace cordon::bench
