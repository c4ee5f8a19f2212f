#include "tests/torture/killer.hpp"

#include <fstream>
#include <thread>

#include "tests/support/catch.hpp"
#include "tests/torture/crowd.hpp"

namespace cordon::test {
namespace {

std::string command_of(const std::filesystem::path& process) {
  std::string command;
  std::getline(std::ifstream(process / "cmdline"), command);
  return command;
}

// Zero if the main process has none. Unlike the status, this finds one that does not serve yet.
pid_t supervisor_below(pid_t main) {
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", main));
  for (pid_t child = 0; children >> child;) {
    if (command_of(fmt::format("/proc/{}", child)).contains("cordon-supervisor")) return child;
  }
  return 0;
}

}  // namespace

bool a_job_process_lives() {
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc"), [mark = Crowd::daemon_mark()](auto& each) {
    return command_of(each.path()).contains(mark);
  });
}

Killer::Killer(Service& service, std::string config, Evidence& evidence)
    : service_(service), config_(std::move(config)), evidence_(evidence) {}

json::object Killer::await_status(const std::function<bool(const json::object&)>& wanted) const {
  json::object status;
  eventually("the service has recovered", [&] {
    try {
      status = service_.status();
    } catch (const Error&) {
      return false;
    }
    return wanted(status);
  });
  return status;
}

void Killer::strike_supervisor() {
  const auto choice = dice_.below(8);
  std::this_thread::sleep_for(dice_.up_to(5ms));
  if (choice < 2) change_workers();
  if (choice == 0) return;
  if (choice != 2) return kill_supervisor();
  const auto restarted = service_.cordon({"restart"});
  INFO(restarted);
  REQUIRE(restarted.status == 0);
  worker_lost_at_.reset();
  ++restarts_;
}

void Killer::strike_jobs() {
  const auto choice = dice_.below(10);
  std::this_thread::sleep_for(dice_.up_to(5ms));
  choice < 5 ? kill_worker() : kill_main_process();
}

void Killer::kill_supervisor() {
  const pid_t old = supervisor_below(service_.cordond().pid());
  REQUIRE(old != 0);
  const auto before = steady_now();
  checked(::kill(old, SIGKILL), "kill");
  ++supervisors_;
  const bool twice = dice_.one_in(8);
  if (twice) kill_starting_supervisor(old);
  await_status([&](const json::object& status) { return status.at("supervisor_pid") != old; });
  if (!twice) times_to_answer_.push_back(steady_now() - before);
  if (const auto since = std::exchange(worker_lost_at_, {})) evidence_.unclean_stops.push_back({*since, wall_now()});
}

void Killer::kill_starting_supervisor(pid_t old) {
  pid_t next = 0;
  eventually("another supervisor starts", [&] {
    next = supervisor_below(service_.cordond().pid());
    return next != 0 && next != old;
  });
  std::this_thread::sleep_for(dice_.up_to(15ms));
  checked(::kill(next, SIGKILL), "kill");
  ++supervisors_;
  await_status([&](const json::object& status) { return status.at("supervisor_pid") != next; });
}

// It does not wait for the reload, which the next strike may therefore meet.
void Killer::change_workers() {
  const auto draft = service_.config_file().string() + ".new";
  write_file(draft, fmt::format("socket_mode = \"0666\"\nworkers = {}\n{}", 2 + dice_.below(3), config_), 0644);
  std::filesystem::rename(draft, service_.config_file());
  service_.cordond().signal(SIGHUP);
  ++reloads_;
  std::this_thread::sleep_for(dice_.up_to(10ms));
}

void Killer::kill_worker() {
  const auto status = service_.status();
  const auto& pid = dice_.pick(status.at("workers").as_array()).at("pid");
  const auto before = wall_now();
  // A worker that a reload has retired may have gone.
  if (!pid.is_number() || pid == 0 || ::kill(pid.to_number<pid_t>(), SIGKILL) != 0) return;
  ++workers_;
  worker_lost_at_ = worker_lost_at_.value_or(before);
  if (dice_.one_in(4)) kill_supervisor();
  await_status([&](const json::object& now) {
    return std::ranges::none_of(now.at("workers").as_array(), [&](auto& each) { return each.at("pid") == pid; });
  });
  evidence_.worker_losses.push_back({before, wall_now()});
}

void Killer::kill_main_process() {
  const auto since = std::exchange(worker_lost_at_, {}).value_or(wall_now());
  if (dice_.one_in(3)) {
    service_.cordond().signal(SIGTERM);
    std::this_thread::sleep_for(dice_.up_to(20ms));
  }
  count_main_process(service_.stop(SIGKILL));
  if (dice_.one_in(4)) eventually("no job outlives the main process", [] { return !a_job_process_lives(); });
  while (dice_.one_in(3)) kill_starting_main_process();
  const auto before = steady_now();
  service_.start();
  start_time_ = steady_now() - before;
  evidence_.unclean_stops.push_back({since, wall_now()});
}

void Killer::kill_starting_main_process() {
  Process starting({program("cordond"), "--config", service_.config_file(), "--state-dir", service_.state_dir(),
                    "--socket", service_.socket()},
                   {.before_exec = [&] { cgroup_.enter(); }});
  std::this_thread::sleep_for(dice_.up_to(start_time_));
  starting.signal(SIGKILL);
  count_main_process(starting.wait());
}

void Killer::count_main_process(const Ran& ran) {
  INFO(ran);
  // It may have finished its shutdown first.
  REQUIRE((ran.status == 128 + SIGKILL || ran.status == 0));
  mains_ += ran.status != 0 ? 1 : 0;
}

std::string Killer::summary() const {
  auto text = fmt::format("{} kills ({} supervisors, {} main processes, {} workers), {} restarts, {} reloads", kills(),
                          supervisors_, mains_, workers_, restarts_, reloads_);
  auto times = times_to_answer_;
  if (times.empty()) return text;
  std::ranges::sort(times);
  return fmt::format("{}; an answer after a killed supervisor in {} ms (median), {} ms (worst)", text,
                     times[times.size() / 2] / 1ms, times.back() / 1ms);
}

}  // namespace cordon::test
