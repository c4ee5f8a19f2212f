#include "base/version.hpp"

namespace cordon {

std::string_view version() { return CORDON_VERSION; }

std::filesystem::path install_prefix() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return folder.native().ends_with("/libexec/cordon") ? folder.parent_path().parent_path() : folder.parent_path();
}

}  // namespace cordon
