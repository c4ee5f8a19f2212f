#include "sandbox/files/staging.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"

namespace cordon::sandbox {

Staging::File Staging::create(std::string_view name) {
  if (!made()) {
    auto folder = wire::staging_path(staging_dir_, ticket_);
    checked(::mkdir(folder.c_str(), 0700), "cannot create a folder for the job's results");
    folder_ = std::move(folder);
    opened_ = open_file(folder_, O_RDONLY | O_DIRECTORY);
    checked(::chown(folder_.c_str(), owner_.user, owner_.group), "cannot give results to the supervisor");
  }
  auto path = fmt::format("{}/{}", folder_, name);
  Fd fd = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  checked(::fchown(fd.get(), owner_.user, owner_.group), "cannot give results to the supervisor");
  return {std::move(path), std::move(fd)};
}

void Staging::sync() const {
  // Each sync waits for the disk, so many files are quicker synced with their whole file system.
  constexpr std::size_t most_synced_singly = 32;
  if (kept_.size() > most_synced_singly) {
    checked(::syncfs(opened_.get()), "cannot sync the job's results");
    return;
  }
  for (const auto& path : kept_) sync_path(path);
  sync_path(folder_);
}

}  // namespace cordon::sandbox
