#include "tests/bench/peers.hpp"

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "tests/bench/measure.hpp"
#include "tests/bench/subject.hpp"

namespace cordon::bench {
namespace {

std::filesystem::path write_numbers(const test::TempDir& folder, int count) {
  return folder.write("numbers", lines_of(count, [](int number) { return std::to_string(number); }));
}

// A task-spooler server of its own, which ends with this.
class TaskSpooler {
 public:
  explicit TaskSpooler(const test::TempDir& folder)
      : folder_(folder), environment_{"TS_SOCKET=" + (folder / "socket").string()} {
    run({"/usr/bin/tsp", "-S", "2"});
  }
  TaskSpooler(const TaskSpooler&) = delete;
  ~TaskSpooler() { test::execute({"/usr/bin/tsp", "-K"}, {.environment = environment_}); }

  void run(const Args& words, const std::filesystem::path& output = "/dev/null") const {
    Running({words, folder_.path(), output, environment_}).finish();
  }

 private:
  const test::TempDir& folder_;
  Args environment_;
};

}  // namespace

Args bubblewrap() {
  return Args{"/usr/bin/bwrap", "--unshare-all", "--ro-bind", "/usr", "/usr"} + Args{"--symlink", "usr/bin", "/bin"} +
         Args{"--symlink", "usr/lib", "/lib"} + Args{"--symlink", "usr/lib64", "/lib64"} +
         Args{"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"};
}

Args xargs(const std::filesystem::path& list, const Args& words) {
  return Args{"/usr/bin/xargs", "-P2", "-n1", "-a", list} + words;
}

double xargs_rate(int jobs, const Args& wrapper) {
  const test::TempDir folder;
  return jobs / seconds_for(Command{xargs(write_numbers(folder, jobs), wrapper + Args{"/bin/true"})});
}

double xargs_rate_without_lang(int jobs) {
  const test::TempDir folder;
  return jobs / seconds_for(Command{.words = xargs(write_numbers(folder, jobs), {"/bin/true"}), .with_lang = false});
}

std::vector<Samples> time_one_run(const Subject& subject, int rounds) {
  const auto after_a_pause = [](const Command& command) -> Contender {
    return [command] {
      // Both leave some cleaning up behind, which must not fall on the other.
      std::this_thread::sleep_for(20ms);
      return seconds_for(command);
    };
  };
  // A new service's write-ahead log is still growing, which costs each sync a journal commit.
  for (int job = 0; job < rounds; ++job) Running(subject.client({"run", "--", "/bin/true"})).finish();
  const auto before = subject.count("succeeded");
  auto times = interleave(rounds, {after_a_pause(subject.client({"run", "--", "/bin/true"})),
                                   after_a_pause({bubblewrap() + Args{"/bin/true"}})});
  subject.require_count("succeeded", before + rounds);
  return times;
}

double parallel_rate(int jobs) {
  const test::TempDir folder;
  const Args words{"/usr/bin/parallel", "-j2", "-a", write_numbers(folder, jobs), "/bin/true"};
  return jobs / seconds_for(Command{words, folder.path()});
}

double task_spooler_rate(int jobs) {
  const test::TempDir folder;
  const auto list = write_numbers(folder, jobs);
  const TaskSpooler spooler(folder);
  const double seconds = seconds_for([&] {
    spooler.run(xargs(list, {"/usr/bin/tsp", "-n", "/bin/true"}));
    spooler.run({"/usr/bin/tsp", "-w", std::to_string(jobs - 1)});
  });
  test::eventually("task-spooler has finished every job", [&] {
    spooler.run({"/usr/bin/tsp", "-l"}, "jobs");
    const auto table = read_file(folder / "jobs");
    return std::ranges::count_if(split(table, '\n'), [](auto line) { return line.contains(" finished "); }) == jobs;
  });
  return jobs / seconds;
}

}  // namespace cordon::bench
