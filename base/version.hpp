#pragma once

#include <filesystem>
#include <string_view>

namespace cordon {

std::string_view version();

// The folder above the running program's bin/ or libexec/cordon/, in a build tree and an install alike.
std::filesystem::path install_prefix();

inline constexpr std::string_view default_config_file = "/etc/cordon/cordon.toml";
inline constexpr std::string_view default_state_dir = "/var/lib/cordon";
inline constexpr std::string_view default_socket = "/run/cordon/cordon.sock";

}  // namespace cordon
