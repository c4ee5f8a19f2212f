#include "store/state_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "base/error.hpp"

namespace cordon::store {

Fd lock_state_folder(const StatePaths& paths) {
  namespace fs = std::filesystem;
  std::error_code failure;
  if (fs::create_directories(paths.root, failure)) sync_path(paths.root.parent_path());
  if (failure) throw_errno("cannot create the state folder " + paths.root.string(), failure.value());

  Fd lock = open_file(paths.root, O_RDONLY | O_DIRECTORY);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) < 0) {
    if (errno != EWOULDBLOCK) throw_errno("cannot lock the state folder " + paths.root.string());
    throw error(Code::busy,
                "another cordond is using the state folder {}; stop it, or give this one its own --state-dir",
                paths.root.string());
  }
  for (const auto& folder : {paths.spool(), paths.staging(), paths.sandbox(), paths.plugins()}) {
    if (fs::create_directory(folder)) fs::permissions(folder, fs::perms::owner_all);
  }
  return lock;
}

void empty_staging(const StatePaths& paths) {
  for (const auto& entry : std::filesystem::directory_iterator(paths.staging())) std::filesystem::remove_all(entry);
}

}  // namespace cordon::store
