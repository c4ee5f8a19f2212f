#include "tests/torture/small_disk.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>
// After sys/mount.h, which defines some of the same names.
#include <linux/fs.h>

#include "tests/support/process.hpp"

namespace cordon::test {
namespace {

// From the kernel's fs/ext4/ext4.h. It is how xfstests cuts the power to one file system.
constexpr auto ext4_shutdown = _IOR('X', 125, std::uint32_t);
constexpr std::uint32_t without_flushing_the_journal = 2;

std::string output_of(const Args& command) {
  const Ran ran = execute(command);
  if (ran.status != 0) throw error(Code::internal, "{} failed: {}", command[0], ran.err);
  return ran.out;
}

dev_t device_of(const std::filesystem::path& path) {
  struct stat status{};
  checked(::stat(path.c_str(), &status), "stat");
  return status.st_dev;
}

}  // namespace

SmallDisk::SmallDisk(Bytes size) {
  checked(::unshare(CLONE_NEWNS), "unshare");
  checked(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "cannot make the test's mounts private");
  output_of({"/sbin/mkfs.ext4", "-q", "-b4096", "-m0", image(), fmt::format("{}k", size.count / 1024)});
  std::filesystem::create_directory(mounted_at());
  mount();
}

SmallDisk::~SmallDisk() { ::umount2(mounted_at().c_str(), MNT_DETACH); }

void SmallDisk::fill() const {
  const Fd filler = open_file(mounted_at() / "filler", O_WRONLY | O_CREAT);
  off_t size = ::lseek(filler.get(), 0, SEEK_END);
  for (const off_t step : {1 << 20, 4096}) {
    while (::fallocate(filler.get(), 0, size, step) == 0) size += step;
    if (errno != ENOSPC) throw_errno("cannot fill the disk");
  }
}

void SmallDisk::make_room() const {
  std::filesystem::remove(mounted_at() / "filler");
  sync_path(mounted_at());
}

Fd SmallDisk::open_own() const {
  if (device_of(mounted_at()) == device_of(image())) throw Error(Code::internal, "the small disk is not mounted");
  return open_file(mounted_at(), O_RDONLY);
}

std::unique_ptr<const SmallDisk, SmallDisk::Thaw> SmallDisk::freeze() const {
  checked(::ioctl(open_own().get(), FIFREEZE, 0), "cannot freeze the small disk");
  return std::unique_ptr<const SmallDisk, Thaw>(this);
}

void SmallDisk::Thaw::operator()(const SmallDisk* disk) const { ::ioctl(disk->open_own().get(), FITHAW, 0); }

void SmallDisk::fail() const {
  checked(::ioctl(open_own().get(), ext4_shutdown, &without_flushing_the_journal), "cannot stop the small disk");
}

void SmallDisk::remount() const {
  checked(::umount2(mounted_at().c_str(), MNT_DETACH), "umount");
  eventually("the old mount has no user", [&] { return output_of({"/sbin/losetup", "-j", image()}).empty(); });
  mount();
}

void SmallDisk::mount() const { output_of({"mount", "-o", "loop", image(), mounted_at()}); }

}  // namespace cordon::test
