#pragma once

// Which axes of an op's operands and results are one axis, along which the op does the same at each position.

#include "weft/ir/ops.h"

namespace weft::passes {

/// A label for each axis of a value. Axes with one label are one axis, as the letters of an einsum are.
using Labels = llvm::SmallVector<int64_t, 6>;
/// The label of an axis whose elements the op combines, moves or makes up.
inline constexpr int64_t unlabelled = -1;

/// Position `i` of a result along a labelled axis is computed from position `i` of the operands that have the
/// label and from the whole of the others, by a function that does not depend on `i`.
struct AxisRule {
  llvm::SmallVector<Labels, 3> operands, results;
  /// A slice or a concat shifts positions along the axis with this label, by multiples of `period`, so the
  /// above holds only for positions modulo that.
  int64_t shifted = unlabelled, period = 0;

  /// Whether positions along the label keep their remainder by `modulus`.
  bool keeps(int64_t label, int64_t modulus) const {
    return label != unlabelled && (label != shifted || period % modulus == 0);
  }
};

/// The rule of any op. It has no label for a reshape, which keeps row-major positions instead, or for the
/// values of `flows_into`.
AxisRule axis_rule(mlir::Operation* op);

/// The axis with a label, if there is one.
std::optional<int64_t> axis_with(const Labels& labels, int64_t label);

}  // namespace weft::passes
