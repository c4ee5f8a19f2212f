// Cordon's own programs. They are held open, so that every process is of one build even while an upgrade replaces them.
#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

namespace cordon {

class Programs {
 public:
  Programs();

  // Each child gets the socket as its descriptor 3, and a session of its own.
  [[nodiscard]] pid_t spawn_supervisor(const Fd& socket, const Fd& state_folder) const;
  [[nodiscard]] pid_t spawn_worker(const Fd& socket, const Fd& state_folder) const;
  // Runs the cordond that is on disk. Throws what it says, unless it succeeds.
  void try_installed_main(std::vector<std::string> arguments) const;
  // Replaces this process with that cordond. Throws if it cannot.
  [[noreturn]] void execute_installed_main(std::vector<std::string> arguments) const;

  // Tells this build's files from any others.
  [[nodiscard]] const std::string& stamp() const { return stamp_; }
  [[nodiscard]] bool replaced_on_disk() const { return stamp_on_disk() != stamp_; }

 private:
  [[nodiscard]] std::string stamp_on_disk() const;

  std::filesystem::path main_path_;
  std::filesystem::path supervisor_path_;
  std::filesystem::path worker_path_;
  std::string stamp_;
  // A program that cannot be opened is reported when it is spawned.
  Fd supervisor_;
  Fd worker_;
};

// "it was ended by signal 9"
std::string describe_exit(int status);

}  // namespace cordon
