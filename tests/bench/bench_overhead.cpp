#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <future>

#include "tests/bench/report.hpp"
#include "tests/bench/subject.hpp"

namespace cordon::bench {
namespace {

// The least that any sandbox with seccomp can cost. A filter belongs to its thread and that thread's children.
double seconds_under_empty_filter(const Command& command) {
  const auto run = [&] {
    sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const sock_fprog filter{1, &allow};
    checked(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "cannot load a seccomp filter");
    return seconds_for(command);
  };
  return std::async(std::launch::async, run).get();
}

}  // namespace

void bench_overhead(Report& report) {
  const Subject subject;
  const auto compare = [&](const std::string& work, const Args& words, double target, bool with_filter) {
    const Command outside{words, subject.files().path(), "outside"};
    std::vector<Contender> contenders{[&] { return seconds_for(subject.client(Args{"run", "--"} + words, "inside")); },
                                      [&] { return seconds_for(outside); }};
    if (with_filter) contenders.emplace_back([&] { return seconds_under_empty_filter(outside); });
    const auto times = interleave(report.rounds(3), contenders);
    require_lines(subject.files() / "inside", read_file(subject.files() / "outside"));
    report.compare(work, Unit::seconds, times[0], "the same outside", times[1], {target});
    if (with_filter)
      report.compare("The same", Unit::seconds, times[0], "outside, with a seccomp filter that allows all", times[2]);
  };
  const auto loop =
      fmt::format("BEGIN {{ for (i = 0; i < {}; i++) sum += i % 7; print sum }}", report.size(80'000'000));
  compare("A CPU-bound job: a loop in `mawk`", {"/usr/bin/mawk", loop}, 1.02, false);
  compare("A syscall-bound job: `dd bs=1`",
          {"/bin/dd", "if=/dev/zero", "of=/dev/null", "bs=1", fmt::format("count={}", report.size(15'000'000))}, 1.10,
          true);
}

}  // namespace cordon::bench
