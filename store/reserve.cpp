#include "store/reserve.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"

namespace cordon::store {
namespace {

constexpr Bytes largest_reserve = 64_MiB;
constexpr std::int64_t slices = 8;
constexpr std::int64_t slices_for_removal = 2;

DiskSpace space_around(const Fd& file) {
  struct statvfs disk{};
  checked(::fstatvfs(file.get(), &disk), "cannot measure the state folder's file system");
  return {{static_cast<std::int64_t>(disk.f_blocks * disk.f_frsize)},
          {static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize)}};
}

}  // namespace

Reserve::Reserve(const std::filesystem::path& file)
    : file_(open_file(file, O_RDWR | O_CREAT)),
      slice_{std::min(largest_reserve.count, space_around(file_).capacity.count / 8) / slices},
      held_{static_cast<std::int64_t>(std::filesystem::file_size(file))} {}

void Reserve::refill() {
  const Bytes whole{slice_.count * slices};
  // One more slice must be free, or the next commit would have to release the space again.
  if (held_ < whole && space_around(file_).free > whole - held_ + slice_ &&
      ::posix_fallocate(file_.get(), 0, whole.count) == 0) {
    held_ = whole;
  }
}

DiskSpace Reserve::measure() const {
  auto space = space_around(file_);
  space.free = held_.count < slice_.count * slices ? Bytes{} : std::max(space.free - slice_, Bytes{});
  return space;
}

void Reserve::make_room_to_start() {
  while (space_around(file_).free < slice_ && release(For::removal)) continue;
}

bool Reserve::release(For use) {
  const Bytes least{use == For::removal ? 0 : slice_.count * slices_for_removal};
  if (held_ <= least) return false;
  held_ = std::max(held_ - slice_, least);
  // Freed blocks can be used again only once the file system has committed their release.
  return ::ftruncate(file_.get(), held_.count) == 0 && ::fsync(file_.get()) == 0;
}

}  // namespace cordon::store
