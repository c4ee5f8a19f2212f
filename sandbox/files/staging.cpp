#include "sandbox/files/staging.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"

namespace cordon::sandbox {

Staging::File Staging::create(std::string_view name) {
  const auto folder = wire::staging_name(ticket_);
  if (!made()) {
    const Fd parent = open_beneath(AT_FDCWD, wire::staging_folder, O_PATH | O_DIRECTORY);
    checked(::mkdirat(parent.get(), folder.c_str(), 0700), "cannot create a folder for the job's results");
    // The supervisor owns the parent, and may have put another folder in its place.
    Fd opened = open_beneath(parent.get(), folder, O_RDONLY | O_DIRECTORY);
    if (status_of(opened).st_uid != ::geteuid())
      throw Error(Code::internal, "the folder for the job's results was replaced");
    folder_ = std::move(opened);
    checked(::fchown(folder_.get(), owner_.user, owner_.group), "cannot give results to the supervisor");
  }
  Fd fd = open_beneath(folder_.get(), name, O_WRONLY | O_CREAT | O_EXCL);
  checked(::fchown(fd.get(), owner_.user, owner_.group), "cannot give results to the supervisor");
  return {fmt::format("{}/{}/{}", wire::staging_folder, folder, name), std::move(fd)};
}

void Staging::sync() const {
  // Each sync waits for the disk, so many files are quicker synced with their whole file system.
  constexpr std::size_t most_synced_singly = 32;
  if (kept_.size() > most_synced_singly) {
    checked(::syncfs(folder_.get()), "cannot sync the job's results");
    return;
  }
  for (const auto& path : kept_)
    checked(::fsync(open_stored_file(path, owner_).get()), "cannot sync the job's results");
  checked(::fsync(folder_.get()), "cannot sync the job's results");
}

Fd open_stored_file(const std::string& path, Owner supervisor) {
  const Fd found = open_beneath(AT_FDCWD, path, O_PATH);
  // A hard link may lead to someone else's file.
  if (const auto status = status_of(found); !S_ISREG(status.st_mode) || status.st_uid != supervisor.user) {
    throw error(Code::internal, "{} is not a file of the supervisor's", quoted(path));
  }
  return open_file(path_of(found), O_RDONLY);
}

}  // namespace cordon::sandbox
