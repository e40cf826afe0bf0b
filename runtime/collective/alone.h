#pragma once

#include "weft/communicator.h"

namespace weft {

/// Whether it is the world of a process that has joined no job.
bool is_alone(const Communicator& communicator);

}  // namespace weft
