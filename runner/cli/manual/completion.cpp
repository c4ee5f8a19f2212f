#include <boost/algorithm/string/replace.hpp>

#include "base/outcome.hpp"
#include "runner/cli/manual/generators.hpp"
#include "runner/cli/program.hpp"
#include "runner/client/console.hpp"

namespace cordon::manual {
namespace {

// What fits a placeholder, or a usage line: "files", "folders", "none", or words between parentheses.
std::string completion_for(std::string_view placeholder) {
  if (placeholder.contains("FILE") || placeholder.contains("PATH") || placeholder.contains("SAMPLE")) return "files";
  if (placeholder.contains("DIR") || placeholder.contains("FOLDER")) return "folders";
  if (placeholder == "STATE") {
    std::string words;
    for (const State state : all_states) words.append(words.empty() ? "(" : " ").append(name(state));
    return words + ")";
  }
  if (!placeholder.contains('|') || placeholder.contains(' ')) return "none";
  return "(" + boost::replace_all_copy(std::string(placeholder), "|", " ") + ")";
}

std::string operand_completion(const cli::Command& command) {
  return command.operands == cli::Operands::job_command ? "command" : completion_for(command.usage);
}

std::string zsh_action(const std::string& completion) {
  if (completion == "files") return "_files";
  if (completion == "folders") return "_files -/";
  return completion == "none" ? " " : completion;
}

std::string zsh_escaped(std::string_view text) {
  std::string escaped;
  for (const char each : text) escaped.append(std::string_view("[]:\\").contains(each) ? "\\" : "") += each;
  return escaped;
}

// An option in the language of zsh's _arguments.
std::string zsh_specs(const cli::Options& options) {
  std::vector<std::string> specs;
  for (const auto& option : options) {
    const bool is_flag = option.placeholder.empty();
    const auto value = is_flag ? ""
                               : fmt::format(":{}:{}", zsh_escaped(option.placeholder),
                                             zsh_action(completion_for(option.placeholder)));
    const auto add = [&](const std::string& form) {
      specs.push_back(fmt::format("{}{}[{}]{}", option.repeatable ? "*" : "", form, zsh_escaped(option.help), value));
    };
    add("--" + option.name + (is_flag ? "" : "="));
    if (option.letter != 0) add(fmt::format("-{}{}", option.letter, is_flag ? "" : "+"));
  }
  return console::shell_words(specs);
}

// Keys and values of an associative array.
std::string bash_options(const cli::Options& options) {
  std::string text;
  for (const auto& option : options) {
    const auto takes = option.placeholder.empty() ? "flag" : completion_for(option.placeholder);
    text += fmt::format(" [--{}]='{}'", option.name, takes);
    if (option.letter != 0) text += fmt::format(" [-{}]='{}'", option.letter, takes);
  }
  return text;
}

}  // namespace

std::string bash_tables() {
  std::string names;
  auto cases =
      fmt::format("    *) options=({} [--version]=flag) operands=subcommand ;;\n", bash_options(cli::common_options()));
  for (const auto* command : cli::commands()) {
    names += fmt::format(" '{}'", command->name);
    cases.insert(0, fmt::format("    '{}') options=({} ) operands='{}' ;;\n", command->name,
                                bash_options(cli::cordon_program.options_of(*command)), operand_completion(*command)));
  }
  return fmt::format("  commands=({} )\n  case $1 in\n{}  esac\n", names, cases);
}

std::string zsh_tables() {
  std::string names;
  auto cases = fmt::format("    *) specs=({} --version) operands=subcommand ;;\n", zsh_specs(cli::common_options()));
  for (const auto* command : cli::commands()) {
    names += fmt::format("    {}\n", console::shell_word(fmt::format("{}:{}", command->name, command->summary)));
    cases.insert(
        0, fmt::format("    '{}') specs=({}) operands='{}' ;;\n", command->name,
                       zsh_specs(cli::cordon_program.options_of(*command)), zsh_action(operand_completion(*command))));
  }
  return fmt::format("  summaries=(\n{}  )\n  case $1 in\n{}  esac\n", names, cases);
}

}  // namespace cordon::manual
