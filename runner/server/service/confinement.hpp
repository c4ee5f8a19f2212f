#pragma once

#include "base/fd.hpp"

namespace cordon {

// Takes that user and gives up every capability, for good. From then on the process can write only below its working
// directory, start no program, and reach no other process. It dies with its parent. Call it before starting any thread.
void confine_supervisor(Owner user);

}  // namespace cordon
