// The definition of each composite. Narrow floats arrive here as f32 and are rounded once, at the end.

#include "weft/ir/decompose.h"

#include <numbers>

#include "weft/ir/attention.h"
#include "weft/ir/blocks.h"
#include "weft/ir/narrow.h"
#include "weft/ir/quantize.h"
#include "weft/ir/trees.h"
#include "weft/ir/winograd.h"

namespace weft::ir {
namespace {

Expr sigmoid(Expr x) { return 1 / (apply<ExpOp>(-x) + 1); }

/// Shifts each row so that its largest element is 0, and no exponential overflows.
Expr below_maximum(Expr x, int64_t axis) { return x - spread(Reduction::max, x, axis); }

Expr exp_of_nonpositive(Expr x) {
  const Expr result = apply<ExpOp>(x);
  mlir::Operation* op = mlir::Value(result).getDefiningOp();
  if (llvm::isa_and_nonnull<ExpOp>(op))
    op->setAttr(nonpositive_marker, mlir::UnitAttr::get(op->getContext()));
  return result;
}

Expr mean(Expr x, Extents axes) { return reduce(Reduction::sum, x, axes) / reduced_size(x.shape(), axes); }

Expr define(ReluOp /*op*/, Expr x) { return apply<MaxOp>(x, x.like(0)); }

Expr define(SigmoidOp /*op*/, Expr x) { return sigmoid(x); }

Expr define(GeluOp /*op*/, Expr x) { return x * 0.5 * (apply<ErfOp>(x * (1 / std::numbers::sqrt2)) + 1); }

// (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel for negative u.
Expr define(GeluTanhOp /*op*/, Expr x) {
  const double scale = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / (apply<ExpOp>(x * (x * x * (scale * 0.044715) + scale)) + 1);
}

Expr define(SoftmaxOp op, Expr x) {
  const Expr weights = exp_of_nonpositive(below_maximum(x, op.getAxis()));
  return weights * broadcast(1 / reduce(Reduction::sum, weights, op.getAxis()), x.shape());
}

Expr define(LogSoftmaxOp op, Expr x) {
  const Expr shifted = below_maximum(x, op.getAxis());
  return shifted - broadcast(apply<LogOp>(reduce(Reduction::sum, exp_of_nonpositive(shifted), op.getAxis())),
                             x.shape());
}

// Two passes, so that the variance of data far from zero does not cancel.
Expr define(NormalizeOp op, Expr x) {
  const Expr centred = x - broadcast(mean(x, op.getAxes()), x.shape());
  const Expr variance = mean(centred * centred, op.getAxes());
  return centred * broadcast(1 / apply<SqrtOp>(variance + op.getEpsilon().convertToDouble()), x.shape());
}

Expr define(BatchNormOp op, Expr x) {
  const auto each = [&](mlir::Value channels) {
    return broadcast(
        reshape(widen(x.builder()(channels)), with_extent(Shape(x.rank() - 1, 1), 0, x.shape()[1])),
        x.shape());
  };
  const Expr centred = x - each(op.getMean()), scaled = centred * each(op.getScale());
  return scaled + each(op.getShift());
}

Values results_of(AttentionOp op, Builder& b) { return Attention::of(op).define(b); }

Values results_of(AttentionGradientOp op, Builder& b) {
  Values cotangents = Attention::of(op).define_gradient(b(op.getCotangent()));
  cotangents.truncate(op.getNumResults());
  return cotangents;
}

Values results_of(TreeEnsembleOp op, Builder& b) { return {TreeEnsemble(op).define(b)}; }

Values results_of(WinogradOp op, Builder& b) { return {define_winograd(op, b)}; }

Values results_of(WinogradGradientOp op, Builder& b) { return {define_winograd(op, b)}; }

Values results_of(DequantizeOp op, Builder& b) {
  return {define_dequantize(b(op.getCodes()), b(op.getScales()))};
}

Values results_of(DequantizeBlocksOp op, Builder& b) { return {define_dequantize(op, b)}; }

Values results_of(BlockMatmulOp op, Builder& b) { return {define_block_matmul(op, b)}; }

Values results_of(auto op, Builder& b) {
  const Expr input = b(op.getInput());
  return {cast(define(op, widen(input)), input.dtype())};
}

}  // namespace

void decompose(mlir::Operation* root, llvm::function_ref<bool(mlir::Operation*)> wanted) {
  root->walk([&](mlir::Operation* op) {
    if (!has<trait::Composite>(op) || (wanted && !wanted(op))) return;
    if (has<trait::Attends>(op)) widen_factors(op);
    Builder builder(op);
    visit(op, [&]<class Op>(Op composite) {
      if constexpr (Has<Op, trait::Composite>) op->replaceAllUsesWith(results_of(composite, builder));
    });
    op->erase();
  });
}

}  // namespace weft::ir
