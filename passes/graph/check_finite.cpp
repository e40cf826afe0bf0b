#include "graph/padding.h"
#include "weft/ir/bounds.h"
#include "weft/ir/builder.h"
#include "weft/ir/decompose.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

Expr is_finite(Expr x) {
  return less(apply<AbsOp>(widen(x)), widen(x).like(std::numeric_limits<double>::infinity()));
}

/// Where the op had an operand that was not finite: at that element if it is pointwise, else anywhere.
Expr had_infinity(mlir::Operation* op, Expr result) {
  Builder& b = result.builder();
  Expr found = b.constant(boolean, result.shape(), false);
  for (mlir::Value operand : op->getOperands()) {
    if (!is_float(dtype_of(operand))) continue;
    Expr infinite = apply<NotOp>(is_finite(b(operand)));
    if (!has<trait::Pointwise>(op))
      infinite = reshape(reduce(Reduction::max, infinite, llvm::to_vector(llvm::seq(infinite.rank()))), {});
    found = found | broadcast(infinite, result.shape());
  }
  return found;
}

/// Checks the elements of `value` that are not padding.
void check(const PaddingAnalysis& padding, Expr value, Expr condition, std::string_view message) {
  const Expr is_needed = padding.is_needed(value);
  value.builder().check(is_needed ? select(is_needed, condition, condition.like(true)) : condition, message);
}

void check_source(const PaddingAnalysis& padding, Expr value, std::string_view name) {
  if (is_float(value.dtype()))
    check(padding, value, equal(value, value), fmt::format("check_finite: {} holds a NaN", name));
}

}  // namespace

// The first check that fails is reported, so a NaN is blamed where it first stands. An infinity that is only
// passed on, such as that of a mask, is nobody's fault.
void add_finite_checks(Module& module) {
  decompose(module.op(), has<trait::Attends>);
  remove_dead_code(module);
  // Equal lengths must be one value.
  if (llvm::any_of(module.entries(), [](Function entry) { return entry->hasAttr(has_padding_marker); }))
    simplify(module);
  for (Function entry : module.entries()) {
    const PaddingAnalysis padding(entry);
    const std::vector<mlir::Operation*> ops = ops_within(entry);
    Builder b(entry.getLoc(), entry.getBody());
    for (auto [port, argument] : llvm::zip(signature_of(entry).inputs, entry.getArguments())) {
      b.setLoc(argument.getLoc());
      check_source(padding, b(argument), fmt::format("input '{}'", port.name));
    }
    for (mlir::Operation* op : ops) {
      if (op->getNumRegions() > 0 || (op->getNumResults() != 1 && !llvm::isa<CustomKernelOp>(op))) continue;
      b.setInsertionPointAfter(op);
      b.setLoc(op->getLoc());
      for (const mlir::Value value : op->getResults()) {
        if (!is_float(dtype_of(value))) continue;
        const Expr result = b(value);
        if (auto read = llvm::dyn_cast<ReadOp>(op)) {
          check_source(padding, result, fmt::format("variable '{}'", read.getVariable().str()));
        } else if (!has<trait::Movement>(op) && !llvm::isa<ConstantOp, BarrierOp>(op)) {
          const std::string culprit =
              fmt::format("check_finite: {}{} made", mnemonic(op),
                          is_backward(op->getLoc()) ? " in the gradient of this line" : "");
          check(padding, result, equal(result, result), culprit + " a NaN");
          check(padding, result, is_finite(result) | had_infinity(op, result), culprit + " an infinity");
        }
      }
    }
  }
}

}  // namespace weft::passes
