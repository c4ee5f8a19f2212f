#include "sandbox/files/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon::sandbox {
namespace {

constexpr int deepest_removal = 200;
constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

bool empty_below(int parent, const char* name, int depth) {
  const Fd folder(depth < deepest_removal ? ::openat(parent, name, folder_flags) : -1);
  return folder && std::ranges::all_of(list_folder(folder), [&](const FolderEntry& entry) {
           const char* child = entry.name.c_str();
           if (entry.type != DT_DIR) return ::unlinkat(folder.get(), child, 0) == 0;
           return empty_below(folder.get(), child, depth + 1) && ::unlinkat(folder.get(), child, AT_REMOVEDIR) == 0;
         });
}

}  // namespace

Fd open_folder(int parent, const char* name) {
  Fd folder(::openat(parent, name, folder_flags));
  if (!folder) throw_errno("cannot open the folder " + quoted(name));
  return folder;
}

std::vector<FolderEntry> list_folder(const Fd& folder) {
  std::vector<FolderEntry> entries;
  alignas(dirent64) std::array<char, 16384> buffer;
  while (const auto size = checked(::getdents64(folder.get(), buffer.data(), buffer.size()), "cannot list a folder")) {
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") entries.push_back({std::string(name), entry->d_type});
      offset += entry->d_reclen;
    }
  }
  return entries;
}

bool empty_folder(int parent, const char* name) { return empty_below(parent, name, 0); }

bool remove_folder(int parent, const char* name) {
  const auto remove = [&] { return ::unlinkat(parent, name, AT_REMOVEDIR) == 0; };
  return remove() || (empty_folder(parent, name) && remove());
}

}  // namespace cordon::sandbox
