// Paths inside a job's sandbox, which jobs and plugin manifests spell alike.
#pragma once

#include <filesystem>

#include "base/text.hpp"

namespace cordon {

inline constexpr std::string_view standard_path_variable = "PATH=/usr/local/bin:/usr/bin:/bin";

// The files that a program's name may stand for, in the order to try them. `environment` holds NAME=VALUE.
inline std::vector<std::string> program_files(const std::string& program, std::span<const std::string> environment) {
  if (program.contains('/')) return {program};
  auto path = standard_path_variable;
  for (const std::string_view variable : environment) path = variable.starts_with("PATH=") ? variable : path;
  std::vector<std::string> files;
  for (const auto folder : split(path.substr(path.find('=') + 1), ':')) {
    files.push_back(std::string(folder.empty() ? "." : folder) + '/' + program);
  }
  return files;
}

// Makes a pattern relative to /job, in normal form. Throws if it leads out of /job.
inline void normalize_output_pattern(std::string& pattern) {
  pattern = std::filesystem::path(pattern).lexically_normal().string();
  if (pattern.size() > 1 && pattern.ends_with('/')) pattern.pop_back();
  if (pattern.starts_with("/job/")) pattern.erase(0, std::string_view("/job/").size());
  if (pattern != ".") check_relative_path(pattern);
}

}  // namespace cordon
