// Scratch space that is too large for memory: an ext4 image on a loop device. The image has no name and the device
// detaches itself, so both go with their last user, even after a crash.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace cordon::sandbox {

inline constexpr const char* loop_control = "/dev/loop-control";

// The path of mkfs.ext4. Empty if e2fsprogs is not installed.
std::filesystem::path find_mkfs();

struct ScratchDisk {
  std::string device;
  // Keeps the device attached until it is mounted.
  Fd attachment;
};

// A formatted device with room for at least this much. Its space in `folder` is reserved now, so that a write that
// succeeded cannot be lost later.
ScratchDisk make_scratch_disk(const std::filesystem::path& folder, Bytes space, std::int64_t files);

}  // namespace cordon::sandbox
