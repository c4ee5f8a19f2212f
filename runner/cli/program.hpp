// A program that is made of commands.
#pragma once

#include "runner/cli/command.hpp"

namespace cordon::cli {

struct Program {
  std::string_view name;
  std::string_view summary;
  // One example a line.
  std::string_view examples;
  std::span<const Command* const> (*commands)() = nullptr;
  // The common options must include --help.
  Options (*common_options)() = nullptr;

  // The command's own options, and the common ones.
  [[nodiscard]] Options options_of(const Command& command) const;
};

extern const Program cordon_program;

// All of main(): runs the chosen command, reports its failure, and returns the exit status.
int run_main(const Program& program, int argc, char** argv);

}  // namespace cordon::cli
