#include "graph/invariants.h"
#include "weft/ir/convolution.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// The filter with each channel of the op's result scaled.
Expr scaled_filter(mlir::Operation* op, Expr scale) {
  const Convolution c = Convolution::of(op);
  const Expr filter = scale.builder()(op->getOperand(1));
  const Shape grouped{c.groups, c.filter[0] / c.groups, c.filter[1],
                      element_count(filter.shape().drop_front(2))};
  const Shape channels = reduced_shape(grouped, {llvm::isa<ConvolutionOp>(op) ? 2 : 1, 3});
  const Expr factors = broadcast(reshape(scale, channels), grouped);
  return reshape(reshape(filter, grouped) * factors, c.filter);
}

/// batch_norm(convolution(x, w) + bias) is convolution(x, w * scale) + batch_norm(bias).
void fold(BatchNormOp norm, const Invariants& invariants) {
  const auto sole_source = [](mlir::Value value) {
    while (value.hasOneUse() && value.getDefiningOp<ReshapeOp>() &&
           shape_of(value.getDefiningOp()->getOperand(0)) == shape_of(value))
      value = value.getDefiningOp()->getOperand(0);
    return value.hasOneUse() ? value.getDefiningOp() : nullptr;
  };
  mlir::Operation* source = sole_source(norm.getInput());
  mlir::Value bias;
  if (auto sum = llvm::dyn_cast_if_present<AddOp>(source); sum && invariants.contains(sum.getRhs())) {
    bias = sum.getRhs();
    source = sole_source(sum.getLhs());
  }
  // A narrow filter would be rounded once more.
  if (!llvm::isa_and_nonnull<ConvolutionOp, TransposedConvolutionOp>(source) ||
      is_narrow_float(dtype_of(norm)) || !invariants.contains(source->getOperand(1)) ||
      !invariants.contains(norm.getScale()))
    return;

  Builder b(norm);
  const Expr filter = scaled_filter(source, b(norm.getScale()));
  mlir::Operation* folded = b.clone(*source);
  folded->setOperand(1, filter);
  const Expr product = b(folded->getResult(0));
  const Expr offset =
      b.value<BatchNormOp>(product.dtype(), product.shape(),
                           {bias ? bias : product.like(0), norm.getMean(), norm.getScale(), norm.getShift()});
  norm.replaceAllUsesWith(product + offset);
}

}  // namespace

void fold_batch_norms(Module& module) {
  for (Function entry : module.entries()) {
    std::vector<BatchNormOp> norms;
    entry.walk([&](BatchNormOp norm) { norms.push_back(norm); });
    if (norms.empty()) continue;
    const Invariants invariants(entry);
    for (BatchNormOp norm : norms) fold(norm, invariants);
  }
}

}  // namespace weft::passes
