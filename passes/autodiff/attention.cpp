#include "weft/ir/attention.h"

#include "autodiff/reverse.h"

namespace weft::passes {

using namespace ir;

void reverse(AttentionOp op, Reverse& sweep) {
  if (sweep.cotangent(op.getMaximum()) || sweep.cotangent(op.getLogTotal()))
    fail_at(op.getLoc(), "grad: only the first result of attention has a derivative");
  Builder& b = sweep.builder();
  const Attention a = Attention::of(op);
  const Expr g = b(sweep.cotangent(op.getOutput()));
  const Expr agreement = reduce(Reduction::sum, g * b(op.getOutput()), g.rank() - 1);
  AttentionGradientOp gradient = a.build_gradient(b, {g, agreement, op.getMaximum(), op.getLogTotal()});
  for (auto [operand, cotangent] :
       llvm::zip_equal(Values{a.query, a.key, a.value, a.bias}, gradient.getResults()))
    sweep.send(operand, cotangent);
  sweep.send(a.keep, [&] { return b(a.define_gradient(g).back()); });
}

// Through the definition, which computes the saved rows again and so accounts for them.
void reverse(AttentionGradientOp op, Reverse& sweep) {
  Builder& b = sweep.builder();
  Attention a = Attention::of(op);
  mlir::Value g = op.getCotangent();
  Values operands, inputs, cotangents;
  for (mlir::Value* operand : {&a.query, &a.key, &a.value, &a.bias, &a.keep, &g}) {
    if (!sweep.wants(*operand)) continue;
    // One value may be several operands, so each gets a name of its own.
    operands.push_back(*operand);
    inputs.push_back(*operand = b.value<ReshapeOp>(dtype_of(*operand), shape_of(*operand), *operand));
  }
  for (mlir::Value result : op.getResults()) cotangents.push_back(sweep.cotangent(result));
  const Values outputs = a.define_gradient(b(g));
  const Values found = Reverse::pull_back(b, llvm::ArrayRef(outputs).drop_back(), cotangents, inputs,
                                          Reverse::Inputs::independent, sweep.retired());
  for (auto [operand, cotangent] : llvm::zip_equal(operands, found)) sweep.send(operand, cotangent);
}

}  // namespace weft::passes
