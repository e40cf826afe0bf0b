#pragma once

// Values of f32 whose elements are all f16 or all bf16, which tensor cores therefore multiply without loss.

#include "weft/ir/builder.h"

namespace weft::ir {

/// The attribute of an op for which CUDA's own exponential and division will do, though they may be a few
/// last places of an f32 off.
inline constexpr llvm::StringLiteral quick_marker = "weft.quick";

inline bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }

/// Whether a value only moves elements of the type `half` about, with constants of that type between them.
bool is_widened(mlir::Value value, DType half);

/// The type that holds every element of both factors exactly, if one is widened from it. The other may come
/// from bytes too, as the codes of a quantised weight do.
std::optional<DType> half_type_of(mlir::Value lhs, mlir::Value rhs);

/// `x` cast to `dtype` before any movement, so that one narrow copy serves a value, its transpose and its
/// windows. What was widened from that type needs no cast.
Expr narrowed(Expr x, DType dtype);

}  // namespace weft::ir
