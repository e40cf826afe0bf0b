#pragma once

#include "weft/ir/ops.h"

namespace weft::ir {

/// The attribute of the ops through which a sparse variable trains:
/// - a gather that takes its rows, or those of its moments; a model's has -1 in the padding of the indices;
/// - a grad with respect to such rows, which counts as one of a variable;
/// - a concat of one rank's rows and a filler, which under `data_parallel` gathers those of all ranks;
/// - a select that keeps the rows whose indices are not -1.
inline constexpr llvm::StringLiteral sparse_marker = "weft.sparse";

inline bool may_be_marked_sparse(mlir::Operation* op) {
  if (auto concat = llvm::dyn_cast<ConcatOp>(op))
    return concat.getAxis() == 0 && shape_of(concat.getInputs().front()).front() == 1;
  return llvm::isa<GatherOp, GradOp, SelectOp>(op);
}

}  // namespace weft::ir
