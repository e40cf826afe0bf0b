#pragma once

#include "weft/ir/ops.h"
#include "weft/tensor.h"

namespace weft::ir::reference {

using Tensors = std::vector<Tensor>;

/// The result of a pointwise op.
Tensor pointwise(mlir::Operation* op, const Tensors& operands);

/// The result of one of the three convolutions.
Tensor convolution(mlir::Operation* op, const Tensors& operands);

/// The result of any other primitive that has one result, no body and no variable.
Tensor structured(mlir::Operation* op, const Tensors& operands);

/// `a` and `b` combined, without rounding to their type.
Scalar combine(Reduction kind, Scalar left, Scalar right);

}  // namespace weft::ir::reference
