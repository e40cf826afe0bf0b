#pragma once

#include "emit/number.h"
#include "weft/ir/ops.h"

namespace weft::codegen {

/// Elements of a pointwise op's result, from those of its operands.
Number emit_pointwise(mlir::Operation* op, llvm::ArrayRef<Number> operands);

/// One step of a reduction.
Number combine(ir::Reduction kind, Number total, Number next);

/// Elements of `weft.random_bits`; all three are u64.
Number random_bits(Number key, Number stream, Number position);

}  // namespace weft::codegen
