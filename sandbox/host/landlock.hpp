// Abstract Unix sockets belong to a network namespace, so a job with the host's network could reach the host's.
#pragma once

#include "base/fd.hpp"

namespace cordon::sandbox {

// A Landlock ruleset under which a process reaches only the abstract sockets of its own job. None before Linux 6.12.
Fd abstract_socket_scope();

}  // namespace cordon::sandbox
