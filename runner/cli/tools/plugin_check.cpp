#include "base/text.hpp"
#include "plugins/review.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/client/console.hpp"

namespace cordon::tools {
namespace {

bool check_one_plugin(const std::string& path, bool as_json) {
  const auto shown = printable(path);
  std::string problem;
  std::vector<std::string> warnings;
  try {
    const auto folder = plugins::folder_named_by(path);
    const auto manifest = plugins::read_manifest(folder, folder);
    warnings = plugins::review(folder, manifest);
  } catch (const Error& failure) {
    if (failure.code != Code::invalid) throw;
    problem = failure.what();
  }
  if (as_json) {
    console::out_line(to_json(
        {{"folder", shown}, {"ok", problem.empty()}, {"problem", unless_empty(problem)}, {"warnings", warnings}}));
  } else if (problem.empty()) {
    for (const auto& warning : warnings) console::notice("{}: warning: {}", shown, warning);
    console::out_line(shown + ": ok");
  } else {
    console::notice(problem);
  }
  return problem.empty();
}

}  // namespace

int run_plugin_check(const cli::Invocation& call) {
  bool all_valid = true;
  for (const auto& path : call.operands.empty() ? std::vector<std::string>{"."} : call.operands) {
    all_valid = check_one_plugin(path, call.has("json")) && all_valid;
  }
  return all_valid ? 0 : info(Code::invalid).exit_status;
}

}  // namespace cordon::tools
