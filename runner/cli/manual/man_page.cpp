#include <algorithm>
#include <map>

#include <boost/algorithm/string/case_conv.hpp>

#include "base/text.hpp"
#include "runner/cli/manual/generators.hpp"
#include "runner/cli/program.hpp"

namespace cordon::manual {
namespace {

// One line of text that roff prints as it is, so that it can be pasted into a shell.
std::string roff(std::string_view text) {
  static const std::map<char, std::string_view> escapes{{'\\', "\\e"},  {'-', "\\-"},   {'\'', "\\(aq"}, {'"', "\\(dq"},
                                                        {'`', "\\(ga"}, {'~', "\\(ti"}, {'^', "\\(ha"}};
  std::string line = text.starts_with('.') ? "\\&" : "";
  for (const char& each : text) line += escapes.contains(each) ? escapes.at(each) : std::string_view(&each, 1);
  return line;
}

std::string option_entry(const cli::Option& option) {
  const auto letter = option.letter != 0 ? fmt::format("\\fB\\-{}\\fR, ", option.letter) : "";
  const auto value = option.placeholder.empty() ? "" : fmt::format(" \\fI{}\\fR", roff(option.placeholder));
  return fmt::format(".TP\n{}\\fB\\-\\-{}\\fR{}\n{}{}.\n", letter, roff(option.name), value, roff(option.help),
                     option.repeatable ? "; repeatable" : "");
}

struct OptionGroup {
  std::string_view heading;
  std::string entries;

  bool operator==(const OptionGroup&) const = default;
};

std::vector<OptionGroup> option_groups(const cli::Command& command) {
  std::vector<OptionGroup> groups;
  for (const auto& option : cli::cordon_program.options_of(command)) {
    if (groups.empty() || groups.back().heading != option.group) groups.push_back({option.group});
    groups.back().entries += option_entry(option);
  }
  return groups;
}

// The named groups that several commands have alike, which get a section each.
std::vector<OptionGroup> shared_groups() {
  std::vector<OptionGroup> seen;
  std::vector<OptionGroup> shared;
  for (const auto* command : cli::commands()) {
    for (const auto& group : option_groups(*command)) {
      const bool taken =
          group.heading == cli::Option().group || std::ranges::count(shared, group.heading, &OptionGroup::heading) > 0;
      if (!taken) (std::ranges::count(seen, group) > 0 ? shared : seen).push_back(group);
    }
  }
  return shared;
}

std::string section_title(const OptionGroup& group) { return boost::to_upper_copy(std::string(group.heading)); }

std::string command_section(const cli::Command& command, const std::vector<OptionGroup>& shared) {
  auto text = fmt::format(".SS cordon {}\n", roff(command.name));
  for (const auto form : split(command.usage, '\n')) {
    text += fmt::format(".SY \"cordon {}\"\n{}\n", roff(command.name), roff(form));
  }
  text += fmt::format(".YS\n.PP\n{}.\n{}\n", roff(command.summary), roff(command.description));
  std::string entries;
  for (const auto& group : option_groups(command)) {
    if (std::ranges::count(shared, group) == 0) {
      entries += group.entries;
    } else if (group.heading != cli::common_options().front().group) {
      text += fmt::format("See\n.BR \"{}\" .\n", section_title(group));
    }
  }
  text += entries;
  for (const auto line : split(command.examples, '\n')) {
    if (!line.empty()) text += fmt::format(".IP $ 2\n{}\n", roff(line));
  }
  return text;
}

}  // namespace

std::string man_sections() {
  const auto shared = shared_groups();
  std::string text = ".SH COMMANDS\n";
  for (const auto* command : cli::commands()) text += command_section(*command, shared);
  for (const auto& group : shared) text += fmt::format(".SH {}\n{}", section_title(group), group.entries);
  return text;
}

}  // namespace cordon::manual
