#pragma once

// The part of a kernel's work that lies in padding, which the kernel may skip.

#include "weft/ir/ops.h"

namespace weft::ir {

/// Holds for the positions `p` with `p / stride % extent >= lengths[p / example_stride % examples]`.
struct Limit {
  mlir::Value lengths;  ///< i64s: one, or one for each example
  int64_t stride = 1, extent = 1, example_stride = 1;

  bool operator==(const Limit&) const = default;
  int64_t examples() const { return size_of(lengths); }
  /// The distance after which it starts again.
  int64_t period() const { return stride * extent; }
};
using Limits = llvm::SmallVector<Limit, 2>;

struct KernelLimits {
  /// Among the elements of a contraction's or attention's result, and among the rows of another kernel's
  /// domain. No result is needed there.
  Limits unneeded;
  /// Along the depth of a matmul. Both factors are zero there.
  Limits zero_depth;
};

/// The attribute of a kernel with its limits, whose lengths are among its operands.
inline constexpr llvm::StringLiteral limits_marker = "weft.limits";
/// The attribute of a kernel with `artifact::Launch::live` and `whole`.
inline constexpr llvm::StringLiteral live_marker = "weft.live";
/// The attribute of a select that only replaces padding by a number. Fusion treats it as movement.
inline constexpr llvm::StringLiteral mask_marker = "weft.mask";

/// The lengths are among the kernel's operands.
void set_limits(KernelOp kernel, const KernelLimits& limits);
/// The lengths are the arguments of the kernel's body.
KernelLimits limits_of(KernelOp kernel);

}  // namespace weft::ir
