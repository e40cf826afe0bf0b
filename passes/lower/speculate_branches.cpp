// For a branch the host must wait for the GPU, so a run with one is neither queued nor replayed as a graph.
// Some branches only decide whether work that is already done will be used, as when an optimiser skips an
// update whose gradients overflowed. Running such a body always costs little, and every op in it is safe on
// any operands.

#include "weft/ir/builder.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// An update writes a weight and a few slots for each gradient.
constexpr int64_t max_results_per_input = 8;

/// Whether the body only streams over about as much data as was computed for it and would else be dropped.
bool is_cheap(CondOp op, mlir::Block& body, mlir::Block& empty) {
  llvm::DenseSet<mlir::Value> counted(llvm::from_range, empty.getTerminator()->getOperands());
  int64_t dropped = 0, results = 0, largest = 0;
  for (mlir::Operation& member : body.without_terminator()) {
    if (!is_inlinable(&member) && !llvm::isa<ReduceOp>(member)) return false;
    largest = std::max(largest, size_of(member.getResult(0)));
    for (const mlir::Value operand : member.getOperands()) {
      mlir::Operation* source = operand.getDefiningOp();
      if (source != nullptr && source->getBlock() != &body &&
          !llvm::isa<ReadOp, ConstantOp, BroadcastOp>(source) && counted.insert(operand).second)
        dropped += size_of(operand);
    }
  }
  for (const mlir::Value result : op->getResults()) results += size_of(result);
  return std::max(results, largest) <= max_results_per_input * dropped;
}

void speculate(CondOp op) {
  mlir::Block &if_true = op.getIfTrue().front(), &if_false = op.getIfFalse().front();
  const auto is_empty = [](mlir::Block& block) { return block.without_terminator().empty(); };
  if (!(is_empty(if_false) && is_cheap(op, if_true, if_false)) &&
      !(is_empty(if_true) && is_cheap(op, if_false, if_true)))
    return;
  Builder b(op);
  mlir::IRMapping mapping;
  const Values taken = b.copy_body(op.getIfTrue(), {}, mapping),
               other = b.copy_body(op.getIfFalse(), {}, mapping);
  for (auto [result, first, second] : llvm::zip(op->getResults(), taken, other))
    result.replaceAllUsesWith(select(broadcast(b(op.getCondition()), shape_of(result)), b(first), b(second)));
  op.erase();
}

}  // namespace

void speculate_branches(Module& module) {
  for (Function entry : module.entries()) entry.walk(speculate);
}

}  // namespace weft::passes
