// Files too large for a row. A file is linked in, durably, before the row that names it is committed, and is deleted
// only after that row's deletion is. So a crash can leave a file too many, but never one too few.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "base/fd.hpp"
#include "store/rows.hpp"

namespace cordon::store {

std::filesystem::path spool_path(const std::filesystem::path& spool, FileId file);

// Throws `removed` if the file has gone since its row was read.
Fd open_spooled(const std::filesystem::path& path);

// Makes a staged upload durable. If that fails, throws the refusal that has the client send it again.
void sync_upload(const Fd& file);

class Spool {
 public:
  explicit Spool(std::filesystem::path root) : root_(std::move(root)) {}

  // Links a synced file in. The original stays, so that a transaction that fails can be tried again.
  void adopt(const std::string& staged, FileId file);
  // Makes the new links durable.
  void sync();
  // A commit that reported failure may still be on disk, so its files stay until a later one has replaced it.
  void rolled_back();
  void committed();
  // Deletes the files whose rows a crash kept from being committed.
  void drop_after(FileId last);

 private:
  std::filesystem::path root_;
  // A folder is opened before it gets a link, so its sync reports a write error even if another thread saw that first.
  std::map<std::filesystem::path, Fd> unsynced_;
  std::set<FileId> adopted_;
  std::set<FileId> abandoned_;
};

}  // namespace cordon::store
