#include "sandbox/files/writable_folder.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <ctime>

#include "base/error.hpp"
#include "sandbox/files/folder.hpp"

namespace cordon::sandbox {

WritableFolder::WritableFolder(int parent, const char* name, Kind kind) : parent_(parent), name_(name), kind_(kind) {
  make();
}

void WritableFolder::make() {
  checked(::mkdirat(parent_, name_, 0755), "cannot create a folder for the job");
  folder_ = open_folder(parent_, name_);
  if (kind_ == Kind::sticky) checked(::fchmod(folder_.get(), 01777), "cannot open a folder to the job");
  // File times move in ticks, so the folder is dated back: a change in the same tick would otherwise not show.
  const timespec past{std::time(nullptr) - 1, 0};
  checked(::futimens(folder_.get(), std::array{past, past}.data()), "cannot set a folder's times");
  as_made_ = state();
}

void WritableFolder::set_owner(uid_t user) const {
  if (kind_ == Kind::owned) checked(::fchown(folder_.get(), user, user), "cannot give the job its folders");
}

WritableFolder::State WritableFolder::state() const {
  struct stat status{};
  checked(::fstat(folder_.get(), &status), "cannot examine a folder of the job's");
  // Extended attributes include ACLs. On a sticky folder only the owner, the worker, can set any.
  const auto attributes = kind_ == Kind::owned ? ::flistxattr(folder_.get(), nullptr, 0) : 0;
  return {status.st_mode,         status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_atim.tv_sec,
          status.st_atim.tv_nsec, attributes};
}

bool WritableFolder::renew() {
  folder_.reset();
  if (!remove_folder(parent_, name_)) return false;
  make();
  return true;
}

}  // namespace cordon::sandbox
