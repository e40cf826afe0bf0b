#pragma once

// Products whose factors are narrower than their sums.

#include "weft/ir/builder.h"

namespace weft::ir {

/// The attribute of an op for which CUDA's own exponential and division will do, though they may be a few
/// last places of an f32 off.
inline constexpr llvm::StringLiteral quick_marker = "weft.quick";

inline bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }
inline bool is_fp8(DType dtype) { return dtype == f8e4m3fn || dtype == f8e5m2; }
inline bool is_byte(DType dtype) { return dtype == i8 || dtype == u8; }

/// Whether a product with such sums may have a factor of this other type.
bool is_narrow_factor(DType factor, DType sums);

/// The narrow type that all of a value's elements are cast from, if only movement and constants of that type
/// lie between.
std::optional<DType> narrow_type_of(mlir::Value value);
/// The same elements in that type, or else `x`.
Expr unwidened(Expr x);

/// The one of f16 and bf16 that holds both factors of a matmul or a convolution, if one factor has it. The
/// other may be bytes, as the codes of a quantised weight are. Two factors of FP8 have f16.
std::optional<DType> half_type_of(mlir::Operation* product);

/// Gives a matmul, a convolution or attention factors of its result's type, without changing what it
/// computes.
void widen_factors(mlir::Operation* product);

/// `x` cast to `dtype` before any movement, so that one narrow copy serves a value, its transpose and its
/// windows. What was widened from that type needs no cast.
Expr narrowed(Expr x, DType dtype);

}  // namespace weft::ir
