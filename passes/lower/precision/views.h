#pragma once

#include "weft/ir/builder.h"

namespace weft::passes {

/// A value as the ops that only rearrange or widen another one.
struct Views {
  /// With `may_round` they include a rounding to f16 or bf16.
  explicit Views(mlir::Value value, bool may_round = false);

  /// The same ops on another source of the same shape.
  ir::Expr of(ir::Expr other) const;
  /// Null if the source is another op.
  ir::DequantizeOp dequantize() const { return source.getDefiningOp<ir::DequantizeOp>(); }

  mlir::Value source;
  /// The last first.
  llvm::SmallVector<mlir::Operation*> ops;
};

}  // namespace weft::passes
