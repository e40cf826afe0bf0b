#pragma once

#include "weft/ir/ops.h"

namespace weft::ir {

/// The attribute of an `exp` whose operand is never above 0, so that it need not guard against overflow.
inline constexpr llvm::StringLiteral nonpositive_marker = "weft.nonpositive";

/// Replaces the composites under `root` that `wanted` accepts, or all of them, by their definitions.
void decompose(mlir::Operation* root, llvm::function_ref<bool(mlir::Operation*)> wanted = nullptr);

}  // namespace weft::ir
