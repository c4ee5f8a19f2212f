// A real ext4 file system in a file, mounted where only this process and its children see it.
#pragma once

#include <memory>

#include "base/fd.hpp"
#include "base/units.hpp"
#include "tests/support/temp_dir.hpp"

namespace cordon::test {

class SmallDisk {
 public:
  explicit SmallDisk(Bytes size);
  ~SmallDisk();

  [[nodiscard]] std::filesystem::path state_dir() const { return mounted_at() / "state"; }
  // Takes every free block, as another program might.
  void fill() const;
  void make_room() const;
  // What is not on the device is lost, and every later read and write fails with EIO, until remount().
  void fail() const;
  void remount() const;

  struct Thaw {
    void operator()(const SmallDisk* disk) const;
  };
  // Every write waits for as long as the result lives.
  [[nodiscard]] std::unique_ptr<const SmallDisk, Thaw> freeze() const;

 private:
  [[nodiscard]] std::filesystem::path image() const { return folder_ / "image"; }
  [[nodiscard]] std::filesystem::path mounted_at() const { return folder_ / "mounted"; }
  void mount() const;
  // Throws rather than open the host's file system.
  [[nodiscard]] Fd open_own() const;

  TempDir folder_;
};

}  // namespace cordon::test
