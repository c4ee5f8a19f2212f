// Copies of plugin folders. Jobs see a copy, so an operator's edit reaches no running job.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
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

struct CopyFolders {
  // Where a copy is made, out of anyone else's reach. It is then renamed into `copies`, whose contents are not trusted.
  std::filesystem::path draft;
  std::filesystem::path copies;
  // Called on each draft just before that.
  std::function<void(const std::filesystem::path&)> finish;
};

// Copies `source`, unless it has not changed since an earlier copy, also one from before a restart. Returns the id.
std::string take_snapshot(const std::filesystem::path& source, PrivateFiles private_files, const CopyFolders& folders);
Snapshot read_snapshot(const std::filesystem::path& copies, const std::string& id);

// What cannot be deleted now is left for the next time. No link is followed.
void delete_copies(const std::filesystem::path& copies, const std::function<bool(const std::string& id)>& unwanted);
bool is_of_earlier_boot(const std::string& id);

}  // namespace cordon::plugins
