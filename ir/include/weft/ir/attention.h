#pragma once

#include "weft/ir/builder.h"
#include "weft/ir/target.h"

namespace weft::ir {

/// The operands that `weft.attention` and its gradient share; ops.td says what they mean. The bias may
/// have a narrower type than the rest, and its sum with the products is rounded to that type.
struct Attention {
  mlir::Value query, key, value, limits, mask, bias, keep;
  bool zero_masked_rows = false;
  /// Of each of `factors_of`. Only a pass for tensor cores sets others, and `build` and `define` take none.
  std::array<double, 4> scales{1, 1, 1, 1};

  /// Of an op with the trait `Attends`.
  static Attention of(mlir::Operation* op);
  /// The query, the key, the value and, of the gradient, the cotangent.
  static llvm::SmallVector<mlir::OpOperand*, 4> factors_of(mlir::Operation* op);
  /// Without limits, mask, bias or dropout.
  static Attention plain(Expr query, Expr key, Expr value);

  Values operands() const { return {query, key, value, limits, mask, bias, keep}; }
  /// Whether the sizes suit tensor cores: more queries than in decoding, and rows of whole 16 bytes that fit
  /// a warp's registers.
  bool fits_tensor_cores(const Target& target) const;
  /// The members with a row for each query.
  std::array<mlir::Value*, 5> by_query() { return {&query, &limits, &mask, &bias, &keep}; }

  /// Lowers the limits to just past the last key whose bias is not minus infinity, so that masked blocks are
  /// skipped whatever the mask's pattern.
  void tighten_limits(Builder& builder);

  AttentionOp build(Builder& builder) const;
  /// `rest` are the operands that only the gradient has.
  AttentionGradientOp build_gradient(Builder& builder, mlir::ValueRange rest) const;

  // The definitions, in plain ops.

  /// The results of `weft.attention`.
  Values define(Builder& builder) const;
  /// The cotangents of the query, the key, the value, the bias and `keep`.
  Values define_gradient(Expr cotangent) const;
};

}  // namespace weft::ir
