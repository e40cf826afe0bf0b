#include "autodiff/reverse.h"
#include "weft/ir/bounds.h"
#include "weft/ir/decompose.h"
#include "weft/ir/sparse.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {

using namespace ir;

void Reverse::send(mlir::Value value, llvm::function_ref<Expr()> cotangent) {
  if (!wants(value)) return;
  const Expr term = cast(cotangent(), dtype_of(value));
  mlir::Value& total = cotangents_[value];
  total = total ? builder_(total) + term : term;
}

Values Reverse::pull_back(Builder& builder, mlir::ValueRange outputs, llvm::ArrayRef<mlir::Value> cotangents,
                          mlir::ValueRange inputs, Inputs relation, Retired& retired) {
  Reverse sweep(builder, retired);
  const auto is_differentiable = [](mlir::Value value) { return is_float(dtype_of(value)); };
  sweep.active_.insert_range(llvm::make_filter_range(inputs, is_differentiable));

  std::vector<mlir::Operation*> path = dependency_order(outputs, [&](mlir::Value value) {
    return is_differentiable(value) && !value.getDefiningOp<StopGradientOp>() &&
           (relation == Inputs::connected || !sweep.wants(value));
  });
  llvm::erase_if(path, [&](mlir::Operation* op) {
    if (llvm::none_of(dependencies(op), [&](mlir::Value value) { return sweep.wants(value); })) return true;
    sweep.active_.insert_range(llvm::make_filter_range(op->getResults(), is_differentiable));
    return false;
  });

  const mlir::Location location = builder.getLoc();
  for (auto [output, cotangent] : llvm::zip_equal(outputs, cotangents))
    if (cotangent) sweep.send(output, cotangent);
  for (mlir::Operation* op : llvm::reverse(path)) {
    if (llvm::none_of(op->getResults(),
                      [&](mlir::Value result) { return sweep.cotangent(result) != nullptr; }))
      continue;
    builder.setLoc(backward_location(op->getLoc()));
    apply_reverse_rule(op, sweep);
  }
  builder.setLoc(location);

  Values gradients;
  for (mlir::Value input : inputs)
    gradients.push_back(sweep.cotangent(input) ? sweep.cotangent(input) : builder.zeros_like(input));
  for (auto [op, replacement] : sweep.replacements_) {
    const auto results = replacement->getResults().take_front(op->getNumResults());
    for (auto [before, after] : llvm::zip(op->getResults(), results))
      llvm::replace(gradients, mlir::Value(before), mlir::Value(after));
    op->replaceAllUsesWith(results);
    retired.push_back(op);
  }
  return gradients;
}

namespace {

void expand(GradOp grad) {
  Builder builder(grad);
  Reverse::Retired retired;
  grad.replaceAllUsesWith(Reverse::pull_back(builder, grad.getOutput(), grad.getCotangent(), grad.getInputs(),
                                             Reverse::Inputs::connected, retired));
  grad.erase();
  for (mlir::Operation* op : retired) op->erase();
}

/// A kernel that took a sparse variable's rows again could run after their update, which would then need a
/// copy of the whole table.
void store_sparse_rows(GatherOp rows) {
  if (!rows->hasAttr(sparse_marker)) return;
  Builder b(rows);
  b.setInsertionPointAfter(rows);
  const Expr stored = materialize(b(rows));
  rows.getResult().replaceAllUsesExcept(stored, stored.getDefiningOp());
}

/// Replaces an op that only steers gradients by what it computes.
void drop_marker(mlir::Operation* op) {
  op->removeAttr(sparse_marker);
  if (llvm::isa<StopGradientOp, CustomGradientOp>(op)) {
    ir::replace(op, op->getOperand(0));
  } else if (auto checkpoint = llvm::dyn_cast<CheckpointOp>(op)) {
    mlir::Block& body = checkpoint.getBody().front();
    op->replaceAllUsesWith(yielded(checkpoint.getBody()));
    op->getBlock()->getOperations().splice(op->getIterator(), body.getOperations(), body.begin(),
                                           std::prev(body.end()));
    op->erase();
  }
}

}  // namespace

void differentiate(Module& module) {
  for (Function entry : module.entries()) {
    // As they are written, inner gradients come before those that depend on them.
    std::vector<GradOp> grads;
    entry.walk([&](GradOp grad) { grads.push_back(grad); });
    if (!grads.empty())
      entry.walk([](SelectOp select) { select->removeAttr(padding_marker); });  // the zeros now count
    if (!grads.empty()) decompose(entry, [](mlir::Operation* op) { return !has_reverse_rule(op); });
    for (GradOp grad : grads) expand(grad);
    if (!grads.empty()) entry.walk(store_sparse_rows);
    entry.getBody().walk(drop_marker);
  }
}

}  // namespace weft::passes
