#include "sandbox/files/scratch.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "sandbox/files/mounts.hpp"
#include "sandbox/host/scratch_disk.hpp"

namespace cordon::sandbox {
namespace {

// More than the folders, links and mount points of a root take.
constexpr Space root_layout_space{1_MiB, 1024};

struct Occupancy {
  Space used;
  Space free;
};

Occupancy occupancy_of(const Fd& mount) {
  struct statfs status{};
  checked(::fstatfs(mount.get(), &status), "cannot examine the job's scratch space");
  const auto space = [&](std::uint64_t blocks, std::uint64_t files) {
    return Space{{static_cast<std::int64_t>(blocks) * status.f_bsize}, static_cast<std::int64_t>(files)};
  };
  return {space(status.f_blocks - status.f_bfree, status.f_files - status.f_ffree),
          space(status.f_bavail, status.f_ffree)};
}

}  // namespace

Scratch::Scratch(const std::string& work_dir, std::optional<Space> disk) {
  if (disk) {
    try {
      const auto made =
          make_scratch_disk(work_dir, disk->bytes + root_layout_space.bytes, disk->files + root_layout_space.files);
      mount_ = mount_file_system(open_file_system("ext4"),
                                 {{"source", made.device}, {"noinit_itable", ""}, {"nobarrier", ""}},
                                 MOUNT_ATTR_NODEV | MOUNT_ATTR_NOATIME);
      padding_.reset(checked(::openat(mount_.get(), "padding", O_WRONLY | O_CREAT | O_CLOEXEC, 0), "cannot write"));
      return;
    } catch (const std::exception& failure) {
      // Memory is as safe and as bounded. A job that runs out of it is told why it had no disk.
      disk_failure_ = failure.what();
    }
  }
  context_ = open_file_system("tmpfs");
  mount_ = mount_file_system(context_,
                             {{"mode", "0755"},
                              {"huge", "never"},
                              {"size", std::to_string(root_layout_space.bytes.count)},
                              {"nr_inodes", std::to_string(root_layout_space.files)}},
                             MOUNT_ATTR_NODEV | MOUNT_ATTR_NOATIME);
}

void Scratch::set_baseline() {
  const auto now = occupancy_of(mount_);
  baseline_ = now.used;
  capacity_ = now.free.bytes;
}

void Scratch::allow(Space space) {
  if (space == allowed_) return;
  if (in_memory()) {
    reconfigure_file_system(context_, {{"size", std::to_string((baseline_.bytes + space.bytes).count)},
                                       {"nr_inodes", std::to_string(baseline_.files + space.files)}});
  } else {
    const auto surplus = std::max(capacity_ - space.bytes, scratch_block).count;
    checked(::ftruncate(padding_.get(), surplus), "cannot resize the scratch disk");
    checked(::fallocate(padding_.get(), 0, 0, surplus), "cannot resize the scratch disk");
  }
  allowed_ = space;
}

Bytes Scratch::used() const { return allowed_.bytes - occupancy_of(mount_).free.bytes; }

Scratch::Shortage Scratch::shortage() const {
  const auto free = occupancy_of(mount_).free;
  // ext4 refuses a write a little before its last block is taken.
  const Bytes unusable = in_memory() ? Bytes{} : std::min(Bytes{allowed_.bytes.count / 64}, 1_MiB);
  if (free.bytes <= unusable) return Shortage::bytes;
  return free.files == 0 ? Shortage::files : Shortage::none;
}

}  // namespace cordon::sandbox
