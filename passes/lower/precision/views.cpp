#include "lower/precision/views.h"

#include "weft/ir/narrow.h"

namespace weft::passes {

using namespace ir;

Views::Views(mlir::Value value, bool may_round) : source(value) {
  const auto is_view = [&](mlir::Operation* op) {
    if (auto cast = llvm::dyn_cast_if_present<CastOp>(op))
      return (dtype_of(cast) == f64 || (may_round && is_half(dtype_of(cast)))) &&
             dtype_of(cast.getInput()) == f32;
    return has<trait::Movement>(op) && op->getNumOperands() == 1;
  };
  while (is_view(source.getDefiningOp())) {
    ops.push_back(source.getDefiningOp());
    source = ops.back()->getOperand(0);
  }
}

Expr Views::of(Expr other) const {
  Builder& b = other.builder();
  for (mlir::Operation* op : llvm::reverse(ops)) {
    mlir::Operation* copy = b.clone(*op);
    copy->setOperand(0, other);
    if (!llvm::isa<CastOp>(op)) copy->getResult(0).setType(b.type(other.dtype(), shape_of(op->getResult(0))));
    other = b(copy->getResult(0));
  }
  return other;
}

}  // namespace weft::passes
