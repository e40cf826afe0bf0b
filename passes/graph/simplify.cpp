#include <mlir/IR/Dominance.h>
#include <mlir/Transforms/CSE.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

#include "graph/rewrites.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// Whether a check cannot fail, or an assignment changes nothing.
bool is_redundant(mlir::Operation* op) {
  if (auto check = llvm::dyn_cast<CheckOp>(op))
    return splat_of(check.getCondition()).value_or(false).as<bool>();
  auto assign = llvm::dyn_cast<AssignOp>(op);
  auto read = assign ? assign.getValue().getDefiningOp<ReadOp>() : nullptr;
  return read && read.getVariable() == assign.getVariable();
}

struct Rewrites : mlir::RewritePattern {
  explicit Rewrites(mlir::MLIRContext* context) : RewritePattern(MatchAnyOpTypeTag(), 1, context) {
    setHasBoundedRewriteRecursion();
  }

  mlir::LogicalResult matchAndRewrite(mlir::Operation* op, mlir::PatternRewriter& rewriter) const override {
    if (is_redundant(op)) {
      rewriter.eraseOp(op);
      return mlir::success();
    }
    Builder builder(op->getLoc(), rewriter);
    const mlir::Value simpler = simpler_form(op, builder);
    if (simpler) rewriter.replaceOp(op, simpler);
    return mlir::success(simpler != nullptr);
  }
};

/// Every op is safe on any operands, so one may run even if its loop does not.
void hoist_out_of(WhileOp loop) {
  mlir::Region& body = loop.getBody();
  for (auto [argument, next, initial] : llvm::zip(body.getArguments(), yielded(body), loop.getInputs()))
    if (next == argument) argument.replaceAllUsesWith(initial);
  const auto is_outside = [&](mlir::Value value) { return value.getParentRegion() != &body; };
  for (mlir::Operation& op : llvm::make_early_inc_range(body.front().without_terminator()))
    if (op.getNumRegions() == 0 && mlir::isPure(&op) && llvm::all_of(op.getOperands(), is_outside))
      op.moveBefore(loop);
}

void merge_equal_ops(Module& module) {
  mlir::IRRewriter rewriter(module.context());
  mlir::DominanceInfo dominance;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, module.op());
}

}  // namespace

void simplify(Module& module) {
  remove_dead_code(module);  // some rules ask whether a value has one use
  merge_equal_ops(module);
  mlir::RewritePatternSet patterns(module.context());
  patterns.add<Rewrites>(module.context());
  mlir::GreedyRewriteConfig config;
  config.setUseTopDownTraversal().setRegionSimplificationLevel(mlir::GreedySimplifyRegionLevel::Disabled);
  config.enableFolding(false).enableConstantCSE(false);
  // Stopping before a fixed point leaves a correct graph.
  (void)mlir::applyPatternsGreedily(module.op(), std::move(patterns), config);
  module.op().walk(hoist_out_of);
  merge_equal_ops(module);
  remove_dead_code(module);
}

}  // namespace weft::passes
