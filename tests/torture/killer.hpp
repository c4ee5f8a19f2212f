// Ends a service's processes at seeded random moments, and notes which jobs that may have affected.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/support/service.hpp"
#include "tests/torture/promise.hpp"

namespace cordon::test {

// Each strike returns when the service answers again.
class Killer {
 public:
  // The service was started with `config`, and without --workers.
  Killer(Service& service, std::string config, Evidence& evidence);

  // Kills the supervisor, restarts it, or reloads with another number of workers. No job may notice.
  void strike_supervisor();
  // Kills a worker, a worker and the supervisor together, or the main process.
  void strike_jobs();

  [[nodiscard]] std::int64_t kills() const { return supervisors_ + mains_ + workers_; }
  [[nodiscard]] std::string summary() const;

 private:
  json::object await_status(const std::function<bool(const json::object&)>& wanted) const;
  void kill_supervisor();
  void kill_starting_supervisor(pid_t old);
  void change_workers();
  void kill_worker();
  void kill_main_process();
  void kill_starting_main_process();
  void count_main_process(const Ran& ran);

  Service& service_;
  std::string config_;
  Evidence& evidence_;
  Dice dice_{0};
  DelegatedCgroup cgroup_{0};
  Duration start_time_ = 50ms;
  // When the first worker was killed that this supervisor had.
  std::optional<Timestamp> worker_lost_at_;
  std::int64_t supervisors_ = 0;
  std::int64_t mains_ = 0;
  std::int64_t workers_ = 0;
  std::int64_t restarts_ = 0;
  std::int64_t reloads_ = 0;
  std::vector<Duration> times_to_answer_;
};

bool a_job_process_lives();

}  // namespace cordon::test
