#pragma once

#include "cuda/stand_in/machine.h"

namespace stand_in {

/// As `guarded`, with the context of the thread's device of HIP current.
Status guarded_on_amd(const std::function<void()>& body);

}  // namespace stand_in
