// Hears from each job that really starts, whatever the store says, through a FIFO that every job can see.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "tests/support/temp_dir.hpp"

namespace cordon::test {

class Witness {
 public:
  Witness() {
    checked(::mkfifo(path().c_str(), 0), "mkfifo");
    checked(::chmod(path().c_str(), 0666), "chmod");
    fifo_ = open_file(path(), O_RDWR | O_NONBLOCK);
    checked(::fcntl(fifo_.get(), F_SETPIPE_SZ, 1 << 20), "cannot enlarge the FIFO");
  }

  // TOML, which opens a table.
  [[nodiscard]] std::string config() const {
    return fmt::format("[sandbox]\nsystem_paths = [\"{}\"]\n", folder_.path().string());
  }
  // Every job can read it.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  // Shell code for the start of a job.
  [[nodiscard]] std::string testify() const { return fmt::format("echo $CORDON_JOB_ID >> {}", path().string()); }

  // How often the job has started. Ask at least once in 100,000 starts, or the FIFO fills.
  std::int64_t starts_of(std::int64_t job) {
    static std::array<char, (1_MiB).size()> bytes;
    const auto size = std::max<ssize_t>(::read(fifo_.get(), bytes.data(), bytes.size()), 0);
    for (const auto line : split({bytes.data(), static_cast<std::size_t>(size)}, '\n')) {
      if (!line.empty()) ++starts_[parse_integer(line)];
    }
    return starts_[job];
  }
  void forget() { starts_.clear(); }

 private:
  [[nodiscard]] std::filesystem::path path() const { return folder_ / "starts"; }

  // With a system path below /tmp, a worker would make its scratch space anew for each job.
  TempDir folder_{"/run"};
  Fd fifo_;
  std::map<std::int64_t, std::int64_t> starts_;
};

}  // namespace cordon::test
