// A common cause of a failed job: its command names a file that only the client can see.
#pragma once

#include <string>

#include "runner/client/job_draft.hpp"

namespace cordon::client {

// Advice about the first word of the command that names a local file which the job did not have under that name.
// Empty if there is no such word.
std::string explain_missing_input(const JobDraft& job);

}  // namespace cordon::client
