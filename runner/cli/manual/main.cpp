// Run by the build: cordon-manual man|bash|zsh TEMPLATE OUTPUT
#include <sysexits.h>

#include <cstdio>
#include <map>

#include <boost/algorithm/string/replace.hpp>

#include "base/fd.hpp"
#include "base/version.hpp"
#include "runner/cli/manual/generators.hpp"

int main(int argc, char** argv) {
  using namespace cordon;
  const std::map<std::string, std::string (*)()> generators{
      {"man", manual::man_sections}, {"bash", manual::bash_tables}, {"zsh", manual::zsh_tables}};
  if (argc != 4 || !generators.contains(argv[1])) {
    std::fputs("Usage: cordon-manual man|bash|zsh TEMPLATE OUTPUT\n", stderr);
    return EX_USAGE;
  }
  auto text = read_file(argv[2]);
  boost::replace_all(text, "@VERSION@", version());
  boost::replace_all(text, "@COMMANDS@\n", generators.at(argv[1])());
  write_file(argv[3], text, 0644);
}
