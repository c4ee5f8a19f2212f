#include <thread>

#include "tests/bench/measure.hpp"
#include "tests/bench/report.hpp"
#include "tests/bench/subject.hpp"

namespace cordon::bench {

void bench_idle(Report& report) {
  Subject subject;
  const int jobs = report.size(1000);
  Running(subject.client(true_batch(jobs))).finish();
  std::this_thread::sleep_for(1s);
  const int seconds = report.size(5);
  const pid_t main = subject.cordond().pid();
  const pid_t supervisor = subject.supervisor_pid();
  const auto cpu_time = [&] { return cpu_seconds(main) + cpu_seconds(supervisor); };
  const double before = cpu_time();
  std::this_thread::sleep_for(seconds * 1s);
  report.figure(fmt::format("CPU time of the main process and the supervisor in {} idle seconds, after {} jobs",
                            seconds, with_commas(jobs)),
                Unit::seconds, cpu_time() - before, {1e-3});
  const auto memory = test::memory_of(main, "VmRSS") + test::memory_of(supervisor, "VmRSS");
  report.figure("Their memory", Unit::bytes, static_cast<double>(memory.count), {20 * mebibyte});
}

}  // namespace cordon::bench
