// It is decided for each op, and not for each kernel, so that a value has the same bits wherever it is
// computed.

#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

bool passes_on(mlir::Operation* op) { return has<trait::Pointwise>(op) || has<trait::Movement>(op); }

/// Whether the last place of an operand can move the result by a whole step.
bool takes_steps(mlir::Operation* op) {
  return !is_float(dtype_of(op->getResult(0))) || llvm::isa<FloorOp, CeilOp, RoundOp, RemOp, BitcastOp>(op);
}

bool is_narrow_product(mlir::Operation* op) {
  return llvm::isa<MatmulOp>(op) ? half_type_of(op).has_value()
                                 : llvm::isa<LibraryOp>(op) && is_half(dtype_of(op->getOperand(0)));
}

}  // namespace

void allow_quick_math(Module& module) {
  const std::vector<mlir::Operation*> ops = ops_within(module.op());
  llvm::DenseSet<mlir::Operation*> after_product, before_rounding;
  for (mlir::Operation* op : ops) {
    const auto follows = [&](mlir::Value operand) { return after_product.contains(operand.getDefiningOp()); };
    if (is_narrow_product(op) ||
        ((passes_on(op) || has<trait::Forwards>(op)) && llvm::any_of(op->getOperands(), follows)))
      after_product.insert(op);
  }
  for (mlir::Operation* op : llvm::reverse(ops)) {
    if (!passes_on(op) || takes_steps(op)) continue;
    const DType dtype = dtype_of(op->getResult(0));
    const auto hides = [&](mlir::Operation* user) { return before_rounding.contains(user); };
    const bool is_hidden = is_half(dtype) || (dtype == f32 && llvm::all_of(op->getUsers(), hides));
    if (!is_hidden) continue;
    before_rounding.insert(op);
    if (after_product.contains(op) && llvm::isa<DivOp, ExpOp, ErfOp, TanhOp>(op))
      op->setAttr(quick_marker, mlir::UnitAttr::get(module.context()));
  }
}

}  // namespace weft::passes
