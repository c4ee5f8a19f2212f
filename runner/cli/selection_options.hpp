// How the command line names jobs.
#pragma once

#include "runner/cli/command.hpp"
#include "runner/client/selection.hpp"

namespace cordon::cli {

Options selection_options();
// Throws Code::usage if no selection is given.
Selection read_selection(const Invocation& call);
// Selects every job if no selection is given.
Selection read_optional_selection(const Invocation& call);

// ID or --key KEY.
Option key_option();
JobId read_one_job(const Invocation& call, client::Client& client);

}  // namespace cordon::cli
