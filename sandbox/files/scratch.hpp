// The one file system that a job can write to: a tmpfs, whose files count as the job's memory, or a scratch disk.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace cordon::sandbox {

inline constexpr Bytes scratch_block = 4_KiB;

struct Space {
  Bytes bytes;
  std::int64_t files = 0;

  bool operator==(const Space&) const = default;
};

class Scratch {
 public:
  // The space is a disk of this size in `work_dir`, if one is asked for and can be had, and else a tmpfs.
  Scratch(const std::string& work_dir, std::optional<Space> disk);

  [[nodiscard]] const Fd& mount() const { return mount_; }
  [[nodiscard]] bool in_memory() const { return !padding_; }
  // Why the space is in memory although a disk was asked for.
  [[nodiscard]] const std::string& disk_failure() const { return disk_failure_; }

  // Notes what the file system holds now, which does not count against a job.
  void set_baseline();
  // Sets the space that a job has beyond the baseline. A disk's number of files is fixed when it is made.
  void allow(Space space);
  [[nodiscard]] Bytes used() const;

  enum class Shortage : std::uint8_t { none, bytes, files };
  [[nodiscard]] Shortage shortage() const;

 private:
  Fd context_;
  Fd mount_;
  // On a disk, a file out of the job's sight that takes up what the job may not.
  Fd padding_;
  std::string disk_failure_;
  Space baseline_;
  Bytes capacity_;
  Space allowed_;
};

}  // namespace cordon::sandbox
