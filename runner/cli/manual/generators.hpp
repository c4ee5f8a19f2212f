// The parts of the man page and of the completion scripts that come from the commands' descriptions.
#pragma once

#include <string>

namespace cordon::manual {

std::string man_sections();
std::string bash_tables();
std::string zsh_tables();

}  // namespace cordon::manual
