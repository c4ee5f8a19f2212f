// glibc reads C.UTF-8, the jobs' locale, from fourteen files, which is an eighth of a small program's run. From an
// archive it needs one. So jobs see a copy of the host's locales whose archive holds that one too.
#pragma once

#include <filesystem>

#include "base/fd.hpp"

namespace cordon::sandbox {

inline constexpr const char* host_locales = "/usr/lib/locale";

// Copies the locales to below `work_dir`. Without a copy, jobs see the host's folder and only start more slowly.
void pack_locales(const std::filesystem::path& work_dir);
// For a worker. None if there is no copy, or the host's locales have changed since.
Fd packed_locales();

}  // namespace cordon::sandbox
