#pragma once

#include "emit/number.h"
#include "weft/ir/ops.h"

namespace weft::codegen {

/// Whether functions such as `exp` are written out, or are single ops that a printer turns into calls.
enum class Math : uint8_t { inlined, library };

/// `cast`, with a GPU's instruction for bf16.
Number round_to(Number x, DType dtype, Math math);

/// Elements of a pointwise op's result, from those of its operands.
Number emit_pointwise(mlir::Operation* op, llvm::ArrayRef<Number> operands, Math math);

/// The op of MLIR's `math` dialect with this name, such as "exp".
Number call_library(std::string_view function, llvm::ArrayRef<Number> operands);

/// An i64 with the order of `x`. Both zeros are equal, and NaN is above everything.
Number order_key(Number x);

/// One step of a reduction.
Number combine(ir::Reduction kind, Number total, Number next, Math math = Math::inlined);

/// Elements of `weft.random_bits`; all three are u64.
Number random_bits(Number key, Number stream, Number position);

}  // namespace weft::codegen
