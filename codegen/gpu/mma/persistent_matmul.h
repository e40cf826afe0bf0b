#pragma once

#include "gpu/mma/factors.h"

namespace weft::codegen::gpu {

/// For a tiling with `finishers`.
Grid emit_persistent_matmul(const KernelView& view, KernelBuilder& kernel, const MatmulTiling& tiling);

}  // namespace weft::codegen::gpu
