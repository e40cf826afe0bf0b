#pragma once

// The meaning of each op, written plainly. It shares no arithmetic with code generation: elements are
// computed in double or in 64-bit integers with the C library, and rounded or wrapped after every op.

#include <vector>

#include "weft/ir/module.h"

namespace weft::ir {

/// Runs an entry without gradients or composites on the module's variables. Throws if a check fails, and then
/// changes no variable.
std::vector<Tensor> interpret(const Module& module, Function entry, const std::vector<Tensor>& inputs);

/// One element of a pointwise op's result.
Scalar interpret_pointwise(mlir::Operation* op, llvm::ArrayRef<Scalar> operands);

}  // namespace weft::ir
