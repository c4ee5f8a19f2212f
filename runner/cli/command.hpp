// What a command is. The parser and the help are made from these descriptions.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runner/client/client.hpp"

namespace cordon::cli {

struct Option {
  // The option without its dashes.
  std::string name;
  // The word for its value in the help. Empty for a flag.
  std::string_view placeholder;
  std::string help;
  bool repeatable = false;
  char letter = 0;
  // The option's heading in the help.
  std::string_view group = "Options";
};
using Options = std::vector<Option>;

Options operator+(Options left, const Options& right);
Options in_group(std::string_view group, Options options);
// The options that every command has.
Options common_options();
Option json_option(std::string help = "Print JSON, one object a line");
// The options of a command that has no other.
inline Options only_json_option() { return {json_option()}; }

// One use of a command.
struct Invocation {
  std::map<std::string, std::vector<std::string>, std::less<>> options;
  std::vector<std::string> operands;
  // The words after "--", for a command that takes a job's command.
  std::vector<std::string> job_command;

  [[nodiscard]] bool has(std::string_view option) const { return options.contains(option); }
  [[nodiscard]] std::span<const std::string> values(std::string_view option) const;
  [[nodiscard]] std::string value(std::string_view option, std::string_view otherwise = {}) const;
  // The parsing getters throw Code::usage, naming the option.
  [[nodiscard]] std::optional<Duration> duration(std::string_view option) const;
  [[nodiscard]] std::optional<std::int64_t> positive_number(std::string_view option) const;

  // The client connects at its first request.
  [[nodiscard]] client::Client client(const client::StopFlag* stop = nullptr,
                                      std::optional<Duration> reconnect = {}) const;
};

enum class Operands {
  none,
  one,
  any,
  // The first operand starts the job's command, even without "--".
  job_command,
  // Operands, and after "--" the job's command.
  any_and_job_command,
};

// Constant data, so that it costs nothing at start-up.
struct Command {
  // One word, or two like "plugin list".
  std::string_view name;
  std::string_view summary;
  // What follows the name, one form a line.
  std::string_view usage;
  std::string_view description;
  // One example a line.
  std::string_view examples;
  Operands operands = Operands::none;
  // Called only for the chosen command. May be null.
  Options (*options)() = nullptr;
  // Returns the exit status, or throws an Error. It prints through runner/client/console.hpp.
  int (*run)(const Invocation&) = nullptr;
};

// Every command, in the order of the help.
std::span<const Command* const> commands();

// Runs a step that reads the command line, so that a bad value in it is bad usage and not bad data.
template <class Step>
auto as_usage(std::string_view context, Step step) {
  try {
    return step();
  } catch (Error& failure) {
    if (failure.code != Code::invalid) throw;
    failure.code = Code::usage;
    throw context.empty() ? failure : failure.within(context);
  }
}

}  // namespace cordon::cli
