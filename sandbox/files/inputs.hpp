// A job's inputs and stdin, on their way into its sandbox. They belong to the worker, so the job can only read them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/content.hpp"
#include "sandbox/files/scratch.hpp"
#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {

class Inputs {
 public:
  explicit Inputs(const std::vector<JobFile>& files);

  // Large files are mounted where they belong.
  [[nodiscard]] const std::vector<wire::Mount>& mounts() const { return mounts_; }
  // The space that the inputs which are not mounted take, once copied.
  [[nodiscard]] Space space() const { return space_; }
  [[nodiscard]] Bytes total_size() const { return total_size_; }

  // Copies the inputs into /job. Their folders belong to `owner`.
  void place(const Fd& job_folder, uid_t owner, Owner supervisor);
  // Whether the entry of the folder, which has this path in /job, is still the file that was placed there.
  [[nodiscard]] bool is_unchanged(const Fd& folder, const std::string& path) const;
  [[nodiscard]] bool has_empty_folder(const std::string& path) const;

 private:
  // The job cannot write to an input, but can put another file in its place. That one may get the same inode, though
  // never the same owner.
  struct Identity {
    dev_t device = 0;
    ino_t inode = 0;
    uid_t owner = 0;

    bool operator==(const Identity&) const = default;
  };
  static Identity identify(const Fd& folder, const std::string& path);

  const std::vector<JobFile>& files_;
  std::vector<bool> mounted_;
  std::vector<wire::Mount> mounts_;
  // The placed inputs by name. An empty folder has no identity.
  std::unordered_map<std::string_view, std::optional<Identity>> placed_;
  Space space_;
  Bytes total_size_;
};

// A file that the job can read and seek in, and open again as /dev/stdin.
Fd open_standard_input(const Content& content, Owner supervisor);

// Copies this much from the position of one file to that of another.
void copy_bytes(const Fd& from, const Fd& to, Bytes size, std::string_view what);

}  // namespace cordon::sandbox
