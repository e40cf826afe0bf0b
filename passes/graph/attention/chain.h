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

/// Each use is the operand through which an op gets the scores or the probabilities.
using Chain = llvm::SmallVector<mlir::OpOperand*>;

/// Whether each element of the op's result comes from one element of each operand.
bool passes_along(mlir::Operation* op);

/// The uses from a matmul's result up to `use`, preferring the shortest way through values of one size with
/// no other use. Empty if no matmul is near.
Chain chain_to(mlir::OpOperand& use);

/// The shortest way from `value` to a use that `is_end` accepts, through ops that `passes` does. Empty if
/// none is near.
Chain chain_from(mlir::Value value, llvm::function_ref<bool(mlir::OpOperand&)> is_end,
                 llvm::function_ref<bool(mlir::Operation*)> passes = passes_along);

template <class Op>
bool is_operand_of(mlir::OpOperand& use) {
  return llvm::isa<Op>(use.getOwner());
}

}  // namespace weft::passes
