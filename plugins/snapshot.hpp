// Copies of plugin folders. Jobs see a copy, so an operator's edit reaches no running job.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace cordon::plugins {

// What becomes of the files and folders that not every user may read.
enum class PrivateFiles : std::uint8_t { leave_out, copy };

struct Item {
  std::string name;
  struct stat status{};
};

// Lists a tree in sorted order, so that a folder comes before what it holds. Links are not followed, and a folder that
// is left out is listed without its contents.
std::vector<Item> list_tree(const std::filesystem::path& source, PrivateFiles private_files);

struct Snapshot {
  // Names this copy.
  std::string id;
  // The copy's folder, readable by everyone who can reach it.
  std::string path;
  std::string version;
};

// Makes and deletes the copies. Blocks on the disk, and serves one thread at a time.
class SnapshotStore {
 public:
  // `folder` is the store's own, and is created when first needed.
  explicit SnapshotStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Copies `source`, unless it has not changed since an earlier copy, also one from before a restart.
  std::shared_ptr<const Snapshot> take(const std::filesystem::path& source, PrivateFiles private_files);

  // Deletes the copies that nobody holds.
  void sweep();

 private:
  std::filesystem::path folder_;
  std::map<std::string, std::weak_ptr<const Snapshot>> taken_;
};

}  // namespace cordon::plugins
