#pragma once

#include "weft/ir/ops.h"

namespace weft::ir {

/// Replaces the composites under `root` that `wanted` accepts, or all of them, by their definitions.
void decompose(mlir::Operation* root, llvm::function_ref<bool(mlir::Operation*)> wanted = nullptr);

}  // namespace weft::ir
