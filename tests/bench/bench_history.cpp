#include <algorithm>
#include <random>

#include "tests/bench/load.hpp"
#include "tests/bench/report.hpp"
#include "tests/bench/subject.hpp"

namespace cordon::bench {
namespace {

// Leaves the service paused.
Cost fill_store(const Subject& subject, int finished, int queued) {
  const auto cost = cost_of(subject.client(sha256_batch(subject, finished)));
  subject.require_count("succeeded", finished);
  subject.call("POST", "/v1/pause");
  Running(subject.client(true_batch(queued, {"--detach"}))).finish();
  return cost;
}

// The seconds for each job of a batch that goes ahead of those queued.
double time_dispatch(const Subject& subject, int jobs, const std::string& batch) {
  Running(subject.client(sha256_batch(subject, jobs, {"--detach", "--priority", "1", "--name", batch}))).finish();
  std::string counts;
  const double seconds = seconds_for([&] {
    subject.call("POST", "/v1/resume");
    counts = subject.call("GET", fmt::format("/v1/counts?batch={}&wait=100s", batch));
  });
  subject.call("POST", "/v1/pause");
  require(parse_json(counts).at("succeeded") == jobs, "not every job succeeded: {}", counts);
  return seconds / jobs;
}

}  // namespace

void bench_history(Report& report) {
  const int finished = report.size(1'000'000);
  const int queued = report.size(100'000);
  // Room for submissions beside the backlog.
  const std::string config = "[tenants.default]\nmax_queued = 200000";
  Subject full(config);
  Subject empty(config);
  const auto filling = fill_store(full, finished, queued);
  // Something to show and to list.
  constexpr int few = 100;
  fill_store(empty, few, 1);
  sync_disk(full.state_dir());
  report.figure(fmt::format("{} `sha256` jobs in one batch, to fill the store", with_commas(finished)),
                Unit::per_second, finished / filling.seconds);
  report.figure("That client's peak memory", Unit::bytes, filling.peak_bytes);

  const auto compare = [&](const std::string& work, int rounds, const std::function<double(Subject&)>& measure) {
    const auto times =
        interleave(report.rounds(rounds), {[&] { return measure(full); }, [&] { return measure(empty); }});
    report.compare(work, Unit::seconds, times[0], "an empty store", times[1], {1.2, 1.0});
  };
  const auto compare_requests = [&](const std::string& work, const std::function<std::string(Subject&)>& request) {
    compare(work, 21, [&](Subject& subject) {
      constexpr int count = 50;
      return Swarm(subject.socket(), 1).exchange(count, [&](int) { return request(subject); }, "HTTP/1.1 20") / count;
    });
  };
  const auto get = [](const std::string& target) {
    return [=](Subject&) { return test::http_request("GET", target); };
  };
  std::minstd_rand random;
  compare_requests(fmt::format("With those and {} queued: show a random job", with_commas(queued)),
                   [&](Subject& subject) {
                     const int id = std::uniform_int_distribution(1, &subject == &full ? finished : few)(random);
                     return test::http_request("GET", fmt::format("/v1/jobs/{}", id));
                   });
  compare_requests("List the newest 100 that succeeded", get("/v1/jobs?state=succeeded&order=newest"));
  compare_requests("Status", get("/v1/status"));
  compare_requests("Submit a job", [](Subject&) { return test::http_request("POST", "/v1/jobs", true_job); });
  int batches = 0;
  compare("Dispatch, run and record a `sha256` job", 7, [&](Subject& subject) {
    return time_dispatch(subject, report.size(5000), fmt::format("urgent-{}", ++batches));
  });

  Samples peaks{full.peak_bytes()};
  const auto time_recovery = [&](const std::function<void()>& crash) {
    const auto succeeded = full.count("succeeded");
    full.call("POST", "/v1/resume");
    test::eventually("jobs run", [&] { return full.count("succeeded") > succeeded; });
    const double seconds = seconds_for(crash);
    require(full.count("succeeded") > succeeded && full.count("queued") > 0, "the crash lost jobs");
    peaks.push_back(full.peak_bytes());
    full.call("POST", "/v1/pause");
    return seconds;
  };
  const auto recoveries = interleave(report.rounds(3), {[&] { return time_recovery([&] { full.kill_supervisor(); }); },
                                                        [&] { return time_recovery([&] { full.restart(SIGKILL); }); }});
  report.figure("From `kill -9` of the supervisor until the next answers", Unit::seconds, median(recoveries[0]), {1});
  report.figure("The same for the whole service", Unit::seconds, median(recoveries[1]), {1});
  report.figure("The supervisor's peak memory in all this", Unit::bytes, std::ranges::max(peaks), memory_aim);
}

}  // namespace cordon::bench
