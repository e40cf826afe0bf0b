// A step of a recurrent layer's gradient joins the gates' parts, multiplies the result by a weight, and also
// stacks it for the weight's own gradient. If the matmul reads it from the stack, it is stored only once.

#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

void read_back(DynamicUpdateOp update) {
  auto row = update.getUpdates().getDefiningOp<ReshapeOp>();
  auto joined = row && row->hasOneUse() ? row.getInput().getDefiningOp<ConcatOp>() : nullptr;
  mlir::Block* body = update->getBlock();
  if (!joined || joined->getBlock() != body || joined->hasOneUse() || update.getAxis() != 0 ||
      !llvm::isa<WhileOp>(body->getParentOp()) || !update.getInput().hasOneUse())
    return;
  const auto is_known_by_then = [&](mlir::Value value) {
    mlir::Operation* op = value.getDefiningOp();
    return op == nullptr || op->getBlock() != body || op->isBeforeInBlock(joined);
  };
  if (!is_known_by_then(update.getInput()) || !is_known_by_then(update.getStart())) return;
  row->moveAfter(joined);
  update->moveAfter(row);
  Builder b(update->getNextNode());
  b.setLoc(update.getLoc());
  const Expr stored = dynamic_slice(b(update), b(update.getStart()), 0, shape_of(row).front());
  joined.getResult().replaceAllUsesExcept(reshape(stored, shape_of(joined)), row);
}

}  // namespace

void read_back_stacked(Module& module) {
  std::vector<DynamicUpdateOp> all;
  module.op().walk([&](DynamicUpdateOp update) { all.push_back(update); });
  llvm::for_each(all, read_back);
}

}  // namespace weft::passes
