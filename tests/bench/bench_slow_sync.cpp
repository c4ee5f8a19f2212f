#include "tests/bench/peers.hpp"
#include "tests/bench/report.hpp"
#include "tests/bench/subject.hpp"
#include "tests/support/faulty_disk.hpp"

namespace cordon::bench {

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
}

}  // namespace cordon::bench
