#include "base/digest.hpp"
#include "tests/bench/peers.hpp"
#include "tests/bench/report.hpp"
#include "tests/bench/subject.hpp"

namespace cordon::bench {

void bench_sha256(Report& report) {
  const int jobs = report.size(100'000);
  Subject subject;
  const auto batch = subject.client(sha256_batch(subject, jobs), "digests");
  const auto digests = lines_of(jobs, [&](int number) { return to_hex(sha256(sha256_input(number))); });

  Samples cpu_per_job;
  const auto through_cordon = [&] {
    const double before = subject.cpu_seconds();
    const double rate = subject.rate_of(jobs, batch);
    cpu_per_job.push_back((subject.cpu_seconds() - before) / jobs);
    require_lines(subject.files() / "digests", digests);
    return rate;
  };
  const auto rates = interleave(report.rounds(5), {through_cordon, [&] { return xargs_rate(report.size(2000)); }});
  report.compare(fmt::format("{} resident `sha256` jobs through `cordon batch`", with_commas(jobs)), Unit::per_second,
                 rates[0], "bare `xargs -P2 -n1 /bin/true`", rates[1], {20, 30});
  report.figure("The supervisor's CPU time for each", Unit::seconds, median(cpu_per_job), {30e-6});
}

}  // namespace cordon::bench
