#include <thread>

#include "tests/bench/report.hpp"
#include "tests/bench/subject.hpp"

namespace cordon::bench {

void bench_idle(Report& report) {
  Subject subject;
  const int jobs = report.size(1000);
  Running(subject.client(true_batch(jobs))).finish();
  std::this_thread::sleep_for(1s);
  const int seconds = report.size(5);
  const double before = subject.cpu_seconds();
  std::this_thread::sleep_for(seconds * 1s);
  report.figure(fmt::format("The supervisor's CPU time in {} idle seconds, after {} jobs", seconds, with_commas(jobs)),
                Unit::seconds, subject.cpu_seconds() - before, {1e-3});
  const auto memory = test::memory_of(subject.supervisor_pid(), "VmRSS");
  report.figure("Its memory", Unit::bytes, static_cast<double>(memory.count), {20 * mebibyte});
}

}  // namespace cordon::bench
