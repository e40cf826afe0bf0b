#pragma once

// What the two passes of mixed precision share.

#include "weft/ir/ops.h"
#include "weft/ir/target.h"

namespace weft::passes {

/// Fewer queries do not fill a tensor core, and their keys are likely a cache that rounding would copy.
inline bool has_many_queries(mlir::Operation* attention) {
  return ir::shape_of(attention->getOperand(0)).drop_back().back() >= ir::MmaShape::of(f16)->rows;
}

/// The operand that constant factors are applied to, such as attention's scale, which its kernel can do
/// later.
inline mlir::OpOperand& beneath_factors(mlir::OpOperand& operand) {
  auto product = operand.get().getDefiningOp<ir::MulOp>();
  const auto is_attention = [](mlir::Operation* user) { return ir::has<ir::trait::Attends>(user); };
  const bool is_scale =
      product && ir::splat_of(product.getRhs()) && llvm::all_of(product->getUsers(), is_attention);
  return is_scale ? product.getLhsMutable() : operand;
}

}  // namespace weft::passes
