#include "tests/bench/peers.hpp"
#include "tests/bench/report.hpp"
#include "tests/bench/subject.hpp"

namespace cordon::bench {

void bench_latency(Report& report) {
  const Subject subject;
  const auto times = time_one_run(subject, report.rounds(101));
  report.compare("One `cordon run -- /bin/true` on an idle service", Unit::seconds, times[0],
                 "one `bwrap --unshare-all`", times[1], {0.8, 0.6});
}

}  // namespace cordon::bench
