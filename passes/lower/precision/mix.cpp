#include "lower/packing.h"
#include "lower/precision/overflow.h"
#include "lower/precision/rounding.h"
#include "lower/precision/views.h"
#include "weft/ir/convolution.h"
#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

void round(mlir::OpOperand& operand, DType dtype, Rounded& rounded) {
  Builder b(operand.getOwner());
  const Views views(operand.get());
  const Expr source = b(views.source);
  if (dtype_of(operand.get()) != f32 || views.dequantize() || narrow_source(source) != source) return;
  note_variables(operand.get(), rounded);
  operand.set(cast(narrowed(b(operand.get()), dtype), f32));
}

/// Gives all that use a result its rounded copy.
void round_result(mlir::Value result, DType dtype) {
  Builder b(result.getDefiningOp());
  b.setInsertionPointAfterValue(result);
  const Expr narrow = cast(b(result), dtype);
  result.replaceAllUsesExcept(widen(narrow), narrow.getDefiningOp());
}

void round_for_gpu(mlir::Operation* op, DType dtype, const Target& target, Rounded& rounded) {
  if (dtype_of(op->getResult(0)) != f32) return;

  if (has<trait::Convolves>(op)) {
    for (mlir::OpOperand& operand : op->getOpOperands()) round(operand, dtype, rounded);
    // These two are for cuDNN, which takes one type for all three tensors. In f16 a sum over a whole batch
    // could overflow.
    if (target.has_dnn && (llvm::isa<FilterGradientOp>(op) ? dtype == bf16 : Convolution::of(op).groups > 1))
      round_result(op->getResult(0), dtype);
    return;
  }
  if (!has_many_queries(op)) return;
  for (mlir::OpOperand& operand : op->getOpOperands().take_front(3))
    round(beneath_factors(operand), dtype, rounded);
  if (auto gradient = llvm::dyn_cast<AttentionGradientOp>(op))
    return round(gradient.getCotangentMutable(), dtype, rounded);
  // The gradient can read the copy that the next layer has, if there is one.
  const auto rounds = [&](mlir::Operation* user) {
    return llvm::isa<CastOp>(user) && dtype_of(user->getResult(0)) == dtype;
  };
  const auto is_inner = [](mlir::Operation* user) { return has<trait::Pointwise>(user); };
  if (const mlir::Value output = op->getResult(0);
      llvm::any_of(output.getUsers(), rounds) && llvm::all_of(output.getUsers(), is_inner))
    round_result(output, dtype);
}

}  // namespace

Rounded mix_precision(Module& module, DType dtype, const Target& target) {
  Rounded rounded;
  for (mlir::Operation* op : ops_within(module.op())) {
    if (llvm::isa<MatmulOp>(op))
      for (mlir::OpOperand& operand : op->getOpOperands()) round(operand, dtype, rounded);
    if (target.is_gpu() && (has<trait::Attends>(op) || has<trait::Convolves>(op)))
      round_for_gpu(op, dtype, target, rounded);
  }
  if (!target.is_gpu()) return rounded;
  // What is rounded a second time, as an activation that enters the next product is, stays narrow in between.
  for (mlir::Operation* op : ops_within(module.op()))
    if (llvm::isa<CastOp>(op) && dtype_of(op->getResult(0)) == dtype &&
        is_widened(op->getOperand(0), dtype)) {
      Builder b(op);
      ir::replace(op, narrowed(b(op->getOperand(0)), dtype));
    }
  return rounded;
}

}  // namespace weft::passes
