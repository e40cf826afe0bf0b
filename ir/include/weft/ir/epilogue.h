#pragma once

#include "weft/ir/builder.h"

namespace weft::ir {

/// Whether a matmul of floats is within cuBLASLt's limits.
bool suits_blas_lt(MatmulOp op);

/// Adds the definition of the tanh GELU.
Expr spelled_gelu(Expr x);

/// What follows a matmul and cuBLASLt can do with it, in this order, where nothing else uses the values on
/// the way: rounding to the type of narrow factors, a bias, and the definition of a tanh GELU. Reshapes may
/// lie between them. Its ReLU is left out, since NVIDIA does not say that it keeps a NaN.
struct Epilogue {
  /// `factors` is the type in which the operands are read. NVIDIA's GELU may use a tanh with about the
  /// precision of TF32, so an f32 result takes it only with `allows_tf32`.
  static Epilogue of(MatmulOp op, DType factors, bool allows_tf32);

  mlir::Value result;  ///< the last of those, or the product
  bool is_narrow = false;
  mlir::Value bias;  ///< with an element for each column
  bool has_gelu = false;
};

}  // namespace weft::ir
