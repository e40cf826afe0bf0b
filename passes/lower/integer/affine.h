#pragma once

// Quantised values, as ONNX's DequantizeLinear spells them: bytes less a zero point, times a scale.

#include "graph/invariants.h"
#include "weft/ir/builder.h"

namespace weft::passes {

/// Whether the value looks like one. It adds no op, and `Affine::of` may still refuse the value.
bool is_made_of_bytes(mlir::Value value);

/// `(codes - zero_point) * scale`. All three have the value's shape, and the last two mostly repeat.
struct Affine {
  /// The code for padding that is not zero. `codes` is i32 if there is any.
  static constexpr int32_t margin_code = INT32_MIN;

  /// Sees through movement, masks and padding with `margin`, which it does again on the codes. A scale must
  /// be fixed for the run, since an infinite one could not be taken out of a sum.
  static std::optional<Affine> of(ir::Expr value, const Invariants& invariants, double margin = 0);

  /// The same numbers from codes of this type, i8 or u8.
  Affine with_codes(DType dtype) const;
  bool has_zero_point() const { return ir::splat_of(zero_point).value_or(1).as<int32_t>() != 0; }

  ir::Expr codes;
  ir::Expr zero_point;  ///< i32, within the range of the bytes
  ir::Expr scale;       ///< null if there is none
};

/// A zero point or a scale with an extent of 1 along the axes, or null if it varies along them.
ir::Expr same_along(ir::Expr parameter, ir::Extents axes);

/// `x` with an extent of 1 along each axis on which it only repeats, other than those `kept`.
ir::Expr without_repeats(ir::Expr x, ir::Extents kept = {});

/// Keeps the op from being stored: the kernels that read it do it on their way.
ir::Expr decoding(ir::Expr x);

}  // namespace weft::passes
