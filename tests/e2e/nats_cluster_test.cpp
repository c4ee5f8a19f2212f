#include <fcntl.h>
#include <sys/stat.h>

#include "tests/e2e/nats_support.hpp"
#include "tests/support/catch.hpp"

using namespace cordon;
using namespace cordon::test;

namespace {

void run_through_failures(int jobs, const Args& limits = {}) {
  Fleet fleet(3);
  fleet.set_up(limits);
  std::deque<Service> hosts;
  std::vector<Process> bridges;
  for (const char* name : {"a", "b", "c"}) {
    hosts.emplace_back(ServiceOptions{.workers = 1});
    bridges.push_back(fleet.bridge(hosts.back(), {"--host", name, "--ack-wait", "3s"}));
  }
  const auto stream = fleet.api("STREAM.INFO.CORDON_JOBS");
  REQUIRE(stream.at("config").at("num_replicas") == 3);

  // Each failure comes right after a new part of the jobs, so that it finds work under way however fast the hosts are.
  const auto pipe = fleet.files() / "pipe";
  checked(::mkfifo(pipe.c_str(), 0600), "mkfifo");
  auto submit = fleet.spawn({"submit", "--keep-order", pipe});
  Fd lines = open_file(pipe, O_WRONLY);
  int sent = 0;
  const auto send_quarter = [&] {
    const int before = sent;
    for (const int end = sent + jobs / 4; sent < end;) {
      write_all(lines.get(), shell_job(fmt::format("sleep 0.005; echo {}", ++sent)) + '\n', "the pipe");
    }
    eventually("the new jobs are under way", [&] { return std::ranges::count(submit.out(), '\n') > before; });
  };
  const auto leader = [&] {
    const auto cluster = fleet.api("STREAM.INFO.CORDON_JOBS").at("cluster");
    return std::stoul(cluster.at("leader").as_string().c_str());
  };
  send_quarter();
  fleet.kill(leader());
  send_quarter();
  bridges[0].signal(SIGKILL);
  send_quarter();
  hosts[1].stop(SIGKILL);
  send_quarter();
  lines.reset();

  const auto ran = submit.wait(5 * patience);
  INFO(ran.err << bridges[1].err() << bridges[2].err());
  CHECK(ran.status == 0);
  CHECK((ran.out == echoed_numbers(jobs)));
  const auto state = fleet.api("STREAM.INFO.CORDON_RESULTS").at("state");
  CHECK(state.at("messages") == jobs);
  CHECK(state.at("num_subjects") == jobs);
  fleet.await_messages("CORDON_JOBS", 0);
  CHECK(bridges[1].running());
  // So that it clears away the sandboxes of the one that was killed.
  hosts[1].start();
}

}  // namespace

TEST_CASE("each of 400 jobs gets one result, though a leader, a bridge and a supervisor are killed", "[nats]") {
  run_through_failures(400);
}

TEST_CASE("each of 5000 jobs gets one result, though a leader, a bridge and a supervisor are killed", "[nats][heavy]") {
  run_through_failures(5000);
}

TEST_CASE("a cluster whose stream keeps filling up loses no job to those failures", "[nats][heavy]") {
  run_through_failures(1000, {"--max-tenant-jobs", "40"});
}

TEST_CASE("submit stays below each limit of a replicated stream, also when several run at once", "[nats]") {
  const auto [option, limit, figure] = GENERATE(table<std::string, std::int64_t, std::string>(
      {{"--max-tenant-jobs", 500, "messages"}, {"--max-jobs", 500, "messages"}, {"--jobs-size", 200'000, "bytes"}}));
  Fleet fleet(3);
  fleet.set_up({option, std::to_string(limit) + (figure == "bytes" ? "B" : "")});
  std::vector<Process> submits;
  submits.reserve(3);
  for (int i = 0; i < 3; ++i)
    submits.push_back(fleet.start_submit(echo_jobs(2000), {"--detach", "--when-full", "reject"}));
  for (auto& submit : submits) {
    const auto ran = submit.wait();
    CHECK(ran.status == 75);
    CHECK_THAT(ran.err, has("90% of a limit"));
  }
  const auto held = fleet.api("STREAM.INFO.CORDON_JOBS").at("state").at(figure).as_int64();
  CHECK(held >= limit * 90 / 100);
  CHECK(held <= limit * 94 / 100);
}

TEST_CASE("a submit that waits below the limit of a replicated stream sends all its jobs", "[nats]") {
  Fleet fleet(3);
  fleet.set_up({"--max-tenant-jobs", "20"});
  auto submit = fleet.start_submit(echo_jobs(60), {"-k"});
  eventually("it waits", [&] { return submit.err().contains("waiting for room"); });
  CHECK(fleet.messages("CORDON_JOBS") == 18);
  const Service service;
  const auto bridge = fleet.bridge(service);
  CHECK(submit.wait().out == echoed_numbers(60));
}
