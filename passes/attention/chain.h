#pragma once

// For following a value through the ops around it.

#include "weft/ir/builder.h"

namespace weft::passes {

/// Whether the op gives its operand's elements in the same order and type.
inline bool only_renames(mlir::Operation* op) {
  if (auto transposed = llvm::dyn_cast_if_present<ir::TransposeOp>(op))
    return llvm::is_sorted(llvm::filter_to_vector(transposed.getPermutation(), [&](int64_t axis) {
      return ir::shape_of(transposed.getInput())[axis] > 1;
    }));
  return llvm::isa_and_nonnull<ir::ReshapeOp, ir::BroadcastOp, ir::CastOp>(op) &&
         ir::type_of(op->getOperand(0)).size() == ir::type_of(op->getResult(0)).size() &&
         ir::dtype_of(op->getOperand(0)) == ir::dtype_of(op->getResult(0));
}

/// The value before any ops that only rename it.
inline mlir::Value unnamed(mlir::Value value) {
  while (only_renames(value.getDefiningOp())) value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// The number in every element of `value`, if it is a constant that was only moved.
inline std::optional<Scalar> number_in(mlir::Value value) {
  while (ir::has<ir::trait::Movement>(value.getDefiningOp()) && value.getDefiningOp()->getNumOperands() == 1)
    value = value.getDefiningOp()->getOperand(0);
  return ir::splat_of(value);
}

/// Replaces each softmax over the last axis that is spelled out in other ops, and leaves those dead.
void find_softmaxes(ir::Function entry);

}  // namespace weft::passes
