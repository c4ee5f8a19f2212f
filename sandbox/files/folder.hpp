// Folders that a job can write, seen by the privileged worker: one name at a time, and never through a link.
#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

namespace cordon::sandbox {

struct FolderEntry {
  std::string name;
  // DT_REG, DT_DIR and so on; the file systems that jobs write to always say.
  unsigned char type = 0;
};

Fd open_folder(int parent, const char* name);
// Lists the entries from the descriptor's position, in no order, and without "." and "..".
std::vector<FolderEntry> list_folder(const Fd& folder);

// Both removals return false if something is left, as in a tree that is too deep.
bool empty_folder(int parent, const char* name);
bool remove_folder(int parent, const char* name);

}  // namespace cordon::sandbox
