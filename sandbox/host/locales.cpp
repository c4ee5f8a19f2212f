#include "sandbox/host/locales.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/units.hpp"
#include "sandbox/host/system_tool.hpp"
#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr const char* job_locale = "/usr/lib/locale/C.utf8";
// Hosts with every language installed have hundreds of megabytes.
constexpr Bytes most_copied = 16_MiB;

fs::path locales_below(const fs::path& prefix) { return prefix / fs::path(host_locales).relative_path(); }

void copy_locales(const fs::path& copy) {
  std::uintmax_t size = 0;
  for (const auto& entry : fs::recursive_directory_iterator(host_locales)) {
    size += entry.is_regular_file() ? entry.file_size() : 0;
    if (size > most_copied.size()) throw Error(Code::too_large, "too many locales");
  }
  fs::create_directories(copy.parent_path());
  fs::copy(host_locales, copy, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
}

}  // namespace

void pack_locales(const fs::path& work_dir) {
  const auto draft = work_dir / "locales.draft";
  const mode_t own_mask = ::umask(022);
  try {
    for (const auto& old : {draft, work_dir / "locales"}) fs::remove_all(old);
    copy_locales(locales_below(draft));
    run_system_tool("/usr/bin/localedef",
                    {"--quiet", "--prefix", draft.string(), "--add-to-archive", "--replace", job_locale});
    fs::rename(locales_below(draft), work_dir / "locales");
  } catch (const std::exception&) {
    // ignored: the disk may be full, or the host have no localedef
  }
  ::umask(own_mask);
  std::error_code ignored;
  fs::remove_all(draft, ignored);
}

Fd packed_locales() try {
  Fd copy = open_beneath(AT_FDCWD, fs::path(wire::sandbox_folder) / "locales", O_PATH | O_DIRECTORY);
  const auto packed_at = fs::last_write_time(path_of(open_beneath(copy.get(), "locale-archive", O_PATH)));
  return std::max(fs::last_write_time(host_locales), fs::last_write_time(job_locale)) > packed_at ? Fd()
                                                                                                  : std::move(copy);
} catch (const std::exception&) {
  return {};
}

}  // namespace cordon::sandbox
