#include "store/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/fd.hpp"
#include "store/database.hpp"
#include "store/state_folder.hpp"

namespace cordon::store {
namespace {

constexpr std::int64_t files_per_folder = 4096;

std::int64_t number_in_name(const std::filesystem::path& path) {
  return std::strtoll(path.filename().c_str(), nullptr, 10);
}

// A DatabaseError, since the whole transaction must be tried again.
DatabaseError disk_failure(std::string_view step, int number = errno) {
  DatabaseError failure(number == ENOSPC || number == EDQUOT ? Code::disk_full : Code::storage_error,
                        fmt::format("{}: {}", step, std::generic_category().message(number)));
  failure.retry_after = 1s;
  return failure;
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

void sync_upload(const Fd& file) {
  if (::fsync(file.get()) < 0) throw disk_failure("cannot sync the upload");
}

void Spool::adopt(const std::string& staged, FileId file) {
  const auto target = spool_path(root_, file);
  const auto folder = target.parent_path();
  try {
    if (!unsynced_.contains(folder)) {
      create_durable_folder(folder, 0700);
      unsynced_.emplace(folder, open_file(folder, O_RDONLY | O_DIRECTORY));
    }
  } catch (const Error& failure) {
    throw DatabaseError(failure.code == Code::disk_full ? Code::disk_full : Code::storage_error, failure.what());
  }
  // An id is given out again after a rollback. The link is then made anew, since its sync may be what failed.
  ::unlink(target.c_str());
  abandoned_.erase(file);
  adopted_.insert(file);
  if (::link(staged.c_str(), target.c_str()) == 0) return;
  if (errno == ENOENT) throw_errno("cannot keep " + staged);
  throw disk_failure("cannot create " + target.string());
}

void Spool::sync() {
  for (const auto& [path, folder] : unsynced_) checked(::fsync(folder.get()), "cannot sync " + path.string());
  unsynced_.clear();
}

void Spool::rolled_back() {
  abandoned_.merge(adopted_);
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
    // The crash may have come before a new folder was synced. Such a folder is empty by now, and is made anew.
    if (::rmdir(folder.path().c_str()) < 0) sync_path(folder);
  }
}

}  // namespace cordon::store
