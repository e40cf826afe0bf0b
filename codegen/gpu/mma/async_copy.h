#pragma once

#include "emit/elements.h"
#include "gpu/intrinsics.h"

namespace weft::codegen::gpu {

/// Starts to copy a vector of 16 bytes to shared memory, if an operand holds it as one aligned run, or it is
/// padding with zeros around one. Otherwise it returns false.
bool try_cp_async(KernelBuilder& kernel, Elements& elements, const ir::Access& from, const Place& to,
                  Number is_inside);

}  // namespace weft::codegen::gpu
