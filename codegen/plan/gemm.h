#pragma once

#include <optional>

#include "emit/kernel_view.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

/// The library call that does the same as a launch, if its kernel is a bare matmul of strided floats.
std::optional<artifact::Gemm> as_gemm(const KernelView& view, const artifact::Launch& launch);

}  // namespace weft::codegen
