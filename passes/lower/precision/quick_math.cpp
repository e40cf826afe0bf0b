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

/// Whether 1 is added to an error function, as in a GELU, so that its error need only be small beside 1.
bool is_erf_beside_one(mlir::Operation* op) {
  return llvm::isa<ErfOp>(op) && llvm::all_of(op->getUsers(), [](mlir::Operation* user) {
           return llvm::isa<AddOp>(user) && splat_of(user->getOperand(1)).value_or(0).as<double>() == 1;
         });
}

/// Whether an exponential is only summed, and its argument is less a maximum, as in a log-softmax. The terms
/// that the quick one rounds most or flushes are then lost beside the largest, which is 1.
bool is_softmax_term(mlir::Operation* op) {
  const auto is_reduction = [](mlir::Operation* other, Reduction kind) {
    auto reduce = llvm::dyn_cast_or_null<ReduceOp>(other);
    return reduce && reduce.getKind() == kind;
  };
  auto shifted = llvm::isa<ExpOp>(op) ? op->getOperand(0).getDefiningOp<SubOp>() : nullptr;
  if (!shifted || dtype_of(shifted) != f32 || !op->hasOneUse() ||
      !is_reduction(*op->user_begin(), Reduction::sum))
    return false;
  auto repeated = shifted.getRhs().getDefiningOp<BroadcastOp>();
  mlir::Operation* maximum = repeated ? repeated.getInput().getDefiningOp() : nullptr;
  return is_reduction(maximum, Reduction::max) && maximum->getOperand(0) == shifted.getLhs() &&
         ReduceOp(maximum).getAxes() == ReduceOp(*op->user_begin()).getAxes();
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
    if (after_product.contains(op) && is_softmax_term(op))
      op->setAttr(quick_marker, mlir::UnitAttr::get(module.context()));
    if (!passes_on(op) || takes_steps(op)) continue;
    const DType dtype = dtype_of(op->getResult(0));
    const auto hides = [&](mlir::Operation* user) { return before_rounding.contains(user); };
    const bool is_hidden = is_half(dtype) || (dtype == f32 && llvm::all_of(op->getUsers(), hides));
    if (!is_hidden) continue;
    before_rounding.insert(op);
    if (after_product.contains(op) && (llvm::isa<DivOp, ExpOp, TanhOp>(op) || is_erf_beside_one(op)))
      op->setAttr(quick_marker, mlir::UnitAttr::get(module.context()));
  }
}

}  // namespace weft::passes
