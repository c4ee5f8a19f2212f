#include "store/spool.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/fd.hpp"
#include "store/database.hpp"

namespace cordon::store {
namespace {

constexpr std::int64_t files_per_folder = 4096;

std::int64_t number_in_name(const std::filesystem::path& path) {
  return std::strtoll(path.filename().c_str(), nullptr, 10);
}

// Throws a DatabaseError, since the whole transaction must be tried again.
[[noreturn]] void spool_failed(const std::filesystem::path& path) {
  const int number = errno;
  const Code code = number == ENOSPC || number == EDQUOT ? Code::disk_full : Code::storage_error;
  throw DatabaseError(code,
                      fmt::format("cannot create {}: {}", path.string(), std::generic_category().message(number)));
}

}  // namespace

std::filesystem::path spool_path(const std::filesystem::path& spool, FileId file) {
  const auto id = std::to_underlying(file);
  return spool / std::to_string(id / files_per_folder) / std::to_string(id);
}

Fd open_spooled(const std::filesystem::path& path) {
  Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) throw Error(Code::removed, "the file was removed");
  if (!file) throw_errno("cannot open " + path.string());
  return file;
}

void Spool::adopt(const std::string& staged, FileId file) {
  const auto target = spool_path(root_, file);
  if (unsynced_.insert(target.parent_path()).second) {
    if (::mkdir(target.parent_path().c_str(), 0700) == 0) {
      unsynced_.insert(root_);
    } else if (errno != EEXIST) {
      unsynced_.erase(target.parent_path());
      spool_failed(target.parent_path());
    }
  }
  // An id is given out again after a rollback.
  ::unlink(target.c_str());
  abandoned_.erase(file);
  adopted_.insert(file);
  if (::link(staged.c_str(), target.c_str()) == 0) return;
  if (errno == ENOENT) throw_errno("cannot keep " + staged);
  spool_failed(target);
}

void Spool::sync() {
  for (const auto& folder : unsynced_) sync_path(folder);
  unsynced_.clear();
}

void Spool::committed() {
  for (const FileId file : abandoned_) ::unlink(spool_path(root_, file).c_str());
  abandoned_.clear();
  adopted_.clear();
}

void Spool::drop_after(FileId last) {
  for (const auto& folder : std::filesystem::directory_iterator(root_)) {
    if (number_in_name(folder) < std::to_underlying(last) / files_per_folder) continue;
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (number_in_name(file) > std::to_underlying(last)) std::filesystem::remove(file);
    }
    sync_path(folder);
  }
  // The crash may have come before a new folder was synced.
  sync_path(root_);
}

}  // namespace cordon::store
