#include "sandbox/files/inputs.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "sandbox/files/folder.hpp"
#include "sandbox/files/staging.hpp"

namespace cordon::sandbox {
namespace {

// For a smaller input, a copy is quicker than the new mount namespace that a mount needs.
constexpr Bytes smallest_mounted_input = 8_MiB;
constexpr std::size_t most_mounted_inputs = 500;
constexpr mode_t read_only = 0444;

// The spool's folders keep other users out.
Fd let_jobs_read(const std::string& path, Owner supervisor) {
  Fd file = open_stored_file(path, supervisor);
  checked(::fchmod(file.get(), read_only), "cannot share a stored file with the job");
  return file;
}

// The folders that must exist for a file.
std::string_view folders_of(const JobFile& file) {
  if (file.kind == FileKind::empty_folder) return file.name;
  const auto slash = file.name.rfind('/');
  return std::string_view(file.name).substr(0, slash == std::string::npos ? 0 : slash);
}

Fd make_folders(const Fd& top, std::string_view path, uid_t owner) {
  Fd folder;
  for (const auto part : split(path, '/')) {
    const std::string name(part);
    const int parent = (folder ? folder : top).get();
    if (::mkdirat(parent, name.c_str(), 0755) < 0 && errno != EEXIST) throw_errno("cannot create " + quoted(path));
    folder = open_folder(parent, name.c_str());
    checked(::fchown(folder.get(), owner, owner), "cannot give the job its folders");
  }
  return folder;
}

const char* base_name(const std::string& path) { return path.c_str() + (path.rfind('/') + 1); }

void copy_input(const JobFile& file, const Fd& folder, Owner supervisor) {
  const mode_t mode = file.kind == FileKind::executable ? 0555 : read_only;
  const Fd copy(::openat(folder.get(), base_name(file.name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!copy) throw_errno("cannot create the input " + quoted(file.name));
  if (file.content.path.empty()) {
    write_all(copy.get(), file.content.bytes, "an input");
  } else {
    copy_bytes(open_stored_file(file.content.path, supervisor), copy, file.content.size, file.name);
  }
}

}  // namespace

Inputs::Inputs(const std::vector<JobFile>& files) : files_(files) {
  constexpr std::int64_t folder_entry_overhead = 16;
  std::string_view last_folders;
  for (const auto& file : files) {
    total_size_ += file.content.size;
    // An executable needs a mode of its own, and the stored file may serve other jobs as a plain one.
    const bool mounted = file.kind == FileKind::plain && !file.content.path.empty() &&
                         file.content.size >= smallest_mounted_input && mounts_.size() < most_mounted_inputs;
    mounted_.push_back(mounted);
    if (mounted) mounts_.push_back({"./" + file.content.path, "/job/" + file.name});
    const auto folders = folders_of(file);
    const auto new_folders = folders == last_folders ? 0 : 1 + std::ranges::count(folders, '/');
    last_folders = folders;
    const auto blocks = mounted ? 0 : (file.content.size.count + scratch_block.count - 1) / scratch_block.count;
    space_.bytes += Bytes{(blocks + new_folders) * scratch_block.count + std::ssize(file.name) + folder_entry_overhead};
    space_.files += 1 + new_folders;
  }
  space_.bytes.count -= space_.bytes.count % scratch_block.count;
}

void Inputs::place(const Fd& job_folder, uid_t owner, Owner supervisor) {
  std::string_view open_path;
  Fd open;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    const auto& file = files_[i];
    const auto folders = folders_of(file);
    if (!folders.empty() && folders != open_path) open = make_folders(job_folder, open_path = folders, owner);
    auto& identity = placed_[file.name];
    if (file.kind == FileKind::empty_folder) continue;
    const Fd& folder = folders.empty() ? job_folder : open;
    if (mounted_[i]) {
      let_jobs_read(file.content.path, supervisor);
    } else {
      copy_input(file, folder, supervisor);
    }
    identity = identify(folder, file.name);
  }
}

Inputs::Identity Inputs::identify(const Fd& folder, const std::string& path) {
  struct stat status{};
  if (::fstatat(folder.get(), base_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0) {
    throw_errno("cannot examine " + quoted(path));
  }
  return {status.st_dev, status.st_ino, status.st_uid};
}

bool Inputs::is_unchanged(const Fd& folder, const std::string& path) const {
  const auto placed = placed_.find(path);
  return placed != placed_.end() && placed->second == identify(folder, path);
}

bool Inputs::has_empty_folder(const std::string& path) const {
  const auto placed = placed_.find(path);
  return placed != placed_.end() && !placed->second;
}

Fd open_standard_input(const Content& content, Owner supervisor) {
  if (!content.path.empty()) return let_jobs_read(content.path, supervisor);
  if (content.bytes.empty()) return open_file("/dev/null", O_RDONLY);
  Fd file(checked(::memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING), "cannot create a memory file"));
  write_all(file.get(), content.bytes, "the job's stdin");
  checked(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK), "cannot seal the job's stdin");
  checked(::lseek(file.get(), 0, SEEK_SET), "cannot rewind the job's stdin");
  return file;
}

void copy_bytes(const Fd& from, const Fd& to, Bytes size, std::string_view what) {
  while (size.count > 0) {
    const auto count = ::sendfile(to.get(), from.get(), nullptr, size.size());
    if (count < 0) throw_errno("cannot copy " + quoted(what));
    if (count == 0) throw error(Code::internal, "{} became shorter while it was copied", quoted(what));
    size.count -= count;
  }
}

}  // namespace cordon::sandbox
