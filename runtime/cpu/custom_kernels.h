#pragma once

#include "weft/kernels.h"

namespace weft {

/// The registered function, or else that of the first loaded library which has one. Throws if there is none.
weft_kernel find_kernel(const std::string& name);

}  // namespace weft
