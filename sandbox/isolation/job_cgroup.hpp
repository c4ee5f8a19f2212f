// The limits and figures of a worker's job, with cgroup v1 or v2. The groups and their open files serve job after job.
#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"
#include "base/limits.hpp"
#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {

class JobCgroup {
 public:
  explicit JobCgroup(wire::CgroupFolders slot);

  // For a new sandbox, while the group holds no process. Every figure starts from here.
  void prepare(const Limits& limits);
  void limit_cpu_rate(std::int64_t millicores);
  void remove_memory_group();

  // A process is born into a v2 group, given by this descriptor; it is -1 with v1.
  [[nodiscard]] int birthplace() const { return birthplace_.get(); }
  // A process joins the v1 memory group by writing 0 to this; it is -1 with v2.
  [[nodiscard]] int entrance() const { return memory_entrance_.get(); }
  // With v1, the calling thread joins the other groups for good, so that its children need not.
  void admit_thread() const;
  // Waits until this many admitted threads are left, and leaves them out of the job's count from now on.
  void expect_threads(std::size_t count);

  // Zombies count.
  [[nodiscard]] bool has_processes() const;
  // Never reset: use differences.
  [[nodiscard]] Duration cpu_clock() const;
  [[nodiscard]] Bytes peak_memory() const;
  [[nodiscard]] bool oom_killed() const;
  // Since the last call.
  bool take_refused_forks();
  // The job's processes are gone, and since then it has been asked about forks and has shown no OOM kill.
  void note_clean_end() { state_ = State::ended_cleanly; }
  void note_start() { state_ = State::used; }

 private:
  enum class State : std::uint8_t { prepared, used, ended_cleanly };

  void make_memory_group(Bytes limit);
  [[nodiscard]] bool memory_group_is_clean() const;

  wire::CgroupFolders slot_;
  Fd pids_current_;
  Fd pids_events_;
  Fd cpu_usage_;
  std::int64_t threads_ = 0;
  std::int64_t pids_limit_ = -1;
  std::int64_t millicores_ = -1;
  std::int64_t refused_forks_ = 0;
  State state_ = State::used;

  std::string memory_group_;
  std::uint64_t groups_made_ = 0;
  Bytes memory_limit_;
  Fd birthplace_;
  Fd memory_entrance_;
  Fd memory_peak_;
  Fd memory_events_;
};

}  // namespace cordon::sandbox
