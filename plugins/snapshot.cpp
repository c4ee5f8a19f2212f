#include "plugins/snapshot.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <functional>
#include <thread>
#include <vector>

#include "base/content.hpp"
#include "base/digest.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "plugins/private_files.hpp"

namespace cordon::plugins {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t version_digits = 12;
constexpr std::size_t boot_digits = 8;
constexpr std::size_t id_digits = 16;
constexpr int most_copy_attempts = 3;
// File times advance in ticks of up to 10 ms. An edit in the tick of the one before it would change none.
constexpr Duration file_time_tick = 20ms;

Timestamp change_time(const Item& item) {
  return Timestamp(std::chrono::seconds(item.status.st_ctim.tv_sec) + Duration(item.status.st_ctim.tv_nsec / 1000));
}

// The boot's id starts every copy's name. Copies are not synced, so none is trusted after a power cut.
const std::string& boot_mark() {
  static const std::string mark = read_file("/proc/sys/kernel/random/boot_id").substr(0, boot_digits) + '-';
  return mark;
}

// A name for the folder's present state, which changes with any edit.
std::string fingerprint(const fs::path& source, const std::vector<Item>& items) {
  Sha256 hash;
  hash.update(source.string());
  for (const auto& item : items) {
    hash.update(fmt::format("{0}{1}{0}{2} {3} {4} {5} {6}", '\0', item.name, item.status.st_dev, item.status.st_ino,
                            item.status.st_size, item.status.st_mode, change_time(item).time_since_epoch().count()));
  }
  return boot_mark() + to_hex(hash.finish()).substr(0, id_digits);
}

void wait_for_next_tick(const std::vector<Item>& items) {
  if (items.empty()) return;
  const auto newest = change_time(std::ranges::max(items, {}, change_time));
  std::this_thread::sleep_for(std::min(newest + file_time_tick - wall_now(), file_time_tick));
}

void make_public_folder(const fs::path& folder) {
  fs::create_directory(folder);
  fs::permissions(folder, static_cast<fs::perms>(0755));
}

// Gives the digest of what was written.
std::string copy_regular(const fs::path& from, const fs::path& to, const struct stat& status, mode_t mode) {
  // The folder's owner may have put a link or a FIFO there since it was listed.
  const auto in = open_file(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const auto opened = status_of(in);
  if (opened.st_dev != status.st_dev || opened.st_ino != status.st_ino) return "replaced";
  const auto out = open_file(to, O_WRONLY | O_CREAT | O_EXCL);
  Sha256 hash;
  std::array<char, (64_KiB).size()> buffer{};
  while (const auto size = read_some(in.get(), buffer, from.string())) {
    hash.update({buffer.data(), size});
    write_all(out.get(), {buffer.data(), size}, to.string());
  }
  checked(fchmod(out.get(), mode), "fchmod");
  // Python trusts its cached bytecode by the source's time.
  const std::array times{status.st_atim, status.st_mtim};
  checked(futimens(out.get(), times.data()), "futimens");
  return to_hex(hash.finish());
}

// Returns the plugin's version: a digest of what was copied.
std::string copy_tree(const fs::path& source, const std::vector<Item>& items, const fs::path& target,
                      PrivateFiles private_files) {
  make_public_folder(target);
  Sha256 version;
  for (const auto& [name, status] : items) {
    const bool hidden = private_files == PrivateFiles::leave_out && is_private(status.st_mode);
    // The supervisor reads the manifest from the copy, so a private one is there too, with a mode that keeps jobs out.
    if (hidden && name != manifest_name) continue;
    std::string content = "folder";
    if (S_ISDIR(status.st_mode)) {
      make_public_folder(target / name);
    } else if (S_ISLNK(status.st_mode)) {
      fs::copy_symlink(source / name, target / name);
      content = "link " + fs::read_symlink(target / name).string();
    } else if (S_ISREG(status.st_mode)) {
      const mode_t mode = ((status.st_mode & 0111U) != 0 ? 0755U : 0644U) & (hidden ? 0700U : 0777U);
      content = fmt::format("{:o} {}", mode, copy_regular(source / name, target / name, status, mode));
    } else {
      throw error(Code::invalid, "{} is not a file, a folder or a link", quoted(name));
    }
    version.update(fmt::format("{1}{0}{2}{0}", '\0', name, content));
  }
  return to_hex(version.finish()).substr(0, version_digits);
}

}  // namespace

std::vector<Item> list_tree(const fs::path& source, PrivateFiles private_files) {
  std::vector<Item> items;
  for (auto entry = fs::recursive_directory_iterator(source); entry != fs::end(entry); ++entry) {
    if (entry->path().filename() == ".git") {
      entry.disable_recursion_pending();
      continue;
    }
    auto& item = items.emplace_back(entry->path().lexically_relative(source).string());
    checked(lstat(entry->path().c_str(), &item.status), printable(entry->path().string()));
    if (private_files == PrivateFiles::leave_out && is_private(item.status.st_mode)) entry.disable_recursion_pending();
    if (items.size() > max_job_files) throw error(Code::invalid, "it holds more than {} files", max_job_files);
  }
  std::ranges::sort(items, {}, &Item::name);
  return items;
}

std::string take_snapshot(const fs::path& source, PrivateFiles private_files, const CopyFolders& folders) {
  for (int attempt = 0; attempt < most_copy_attempts; ++attempt) {
    const auto items = list_tree(source, private_files);
    auto id = fingerprint(source, items);
    if (fs::exists(fs::symlink_status(folders.copies / id))) return id;
    wait_for_next_tick(items);
    try {
      fs::remove_all(folders.draft);
      fs::create_directory(folders.draft);
      write_file(folders.draft / "version", copy_tree(source, items, folders.draft / "files", private_files));
      if (fingerprint(source, list_tree(source, private_files)) != id) continue;
      folders.finish(folders.draft);
      fs::rename(folders.draft, folders.copies / id);
      return id;
    } catch (const std::exception&) {
      fs::remove_all(folders.draft);
      throw;
    }
  }
  throw Error(Code::invalid, "its files keep changing; reload when they are complete");
}

Snapshot read_snapshot(const fs::path& copies, const std::string& id) {
  return {id, copies / id / "files", read_file(copies / id / "version")};
}

void delete_copies(const fs::path& copies, const std::function<bool(const std::string&)>& unwanted) {
  std::error_code ignored;
  const std::vector<fs::path> all(fs::directory_iterator(copies, ignored), {});
  for (const auto& copy : all) {
    if (!unwanted(copy.filename())) continue;
    // A copy that has its name is whole.
    const auto doomed = fs::path(copy).replace_extension("old");
    fs::rename(copy, doomed, ignored);
    fs::remove_all(doomed, ignored);
  }
}

bool is_of_earlier_boot(const std::string& id) { return !id.starts_with(boot_mark()); }

}  // namespace cordon::plugins
