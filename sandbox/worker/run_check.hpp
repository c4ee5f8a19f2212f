#pragma once

#include "sandbox/protocol/wire.hpp"

namespace cordon::sandbox {

// The supervisor is not trusted. Throws Code::invalid if the job asks for a mount or the network beyond what the main
// process allows, or names a file outside the job's folder. Stored files are checked as they are opened.
void check_run(const wire::Run& run, const wire::Setup& setup);

}  // namespace cordon::sandbox
