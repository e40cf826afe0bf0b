// Marks what is needed and sweeps the rest, so that loop state which only feeds itself is dead too.

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/StringSet.h>

#include "weft/ir/builder.h"
#include "weft/ir/collectives.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// Whether the op's results are needed one by one.
bool is_separable(mlir::Operation* op) { return llvm::isa<WhileOp, CondOp>(op); }

class Liveness {
 public:
  explicit Liveness(Function function) {
    ops_.insert(function);
    function.walk([&](mlir::Operation* op) {
      if (llvm::isa<CheckOp, AssignOp, mlir::func::ReturnOp>(op) || sends(op)) need(op);
    });
    while (!pending_.empty()) trace(pending_.pop_back_val());
  }

  bool needs(mlir::Operation* op) const { return ops_.contains(op) || llvm::isa<YieldOp>(op); }
  bool needs(mlir::Value value) const { return values_.contains(value); }

 private:
  void need(mlir::Value value) {
    if (values_.insert(value).second) pending_.push_back(value);
  }

  void need(mlir::Operation* op) {
    if (!ops_.insert(op).second) return;
    need(op->getParentOp());
    if (is_separable(op)) return need(llvm::isa<WhileOp>(op) ? op->getResult(0) : op->getOperand(0));
    for (mlir::Value operand : op->getOperands()) need(operand);
    for (mlir::Region& body : op->getRegions())
      for (mlir::Value value : yielded(body)) need(value);
  }

  void trace(mlir::Value value) {
    if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(value)) {
      if (auto loop = llvm::dyn_cast<WhileOp>(argument.getOwner()->getParentOp()))
        need(loop.getResult(argument.getArgNumber()));
      return;
    }
    mlir::Operation* op = value.getDefiningOp();
    need(op);
    if (!is_separable(op)) return;
    const unsigned position = llvm::cast<mlir::OpResult>(value).getResultNumber();
    if (llvm::isa<WhileOp>(op)) need(op->getOperand(position));
    for (mlir::Region& body : op->getRegions()) need(yielded(body)[position]);
  }

  llvm::DenseSet<mlir::Operation*> ops_;
  llvm::DenseSet<mlir::Value> values_;
  llvm::SmallVector<mlir::Value> pending_;
};

/// Rebuilds a loop or a branch without its dead results.
void drop_results(mlir::Operation* op, const llvm::BitVector& dead) {
  for (mlir::Region& body : op->getRegions()) body.front().getTerminator()->eraseOperands(dead);
  Builder builder(op);
  const auto types = yielded(op->getRegion(0)).getTypes();
  mlir::Operation* smaller = nullptr;
  if (llvm::isa<WhileOp>(op)) {
    op->eraseOperands(dead);
    op->getRegion(0).front().eraseArguments(dead);
    smaller = builder.add<WhileOp>(types, op->getOperands(), op->getAttrs());
  } else {
    smaller = builder.add<CondOp>(types, op->getOperands());
  }
  for (auto [from, to] : llvm::zip(op->getRegions(), smaller->getRegions())) to.takeBody(from);
  unsigned next = 0;
  for (mlir::OpResult result : op->getResults())
    if (!dead[result.getResultNumber()]) result.replaceAllUsesWith(smaller->getResult(next++));
  op->dropAllUses();
  op->erase();
}

void sweep(Function function) {
  const Liveness liveness(function);
  std::vector<std::pair<mlir::Operation*, llvm::BitVector>> shrinking;
  const std::vector<mlir::Operation*> ops = ops_within(function);
  for (mlir::Operation* op : llvm::reverse(ops)) {
    if (!liveness.needs(op)) {
      op->dropAllUses();  // by dead ops, and as dead state
      op->erase();
    } else if (is_separable(op)) {
      llvm::BitVector dead;
      for (mlir::Value result : op->getResults()) dead.push_back(!liveness.needs(result));
      if (dead.any()) shrinking.emplace_back(op, dead);
    }
  }
  for (auto& [op, dead] : shrinking) drop_results(op, dead);
}

}  // namespace

void remove_dead_code(Module& module) {
  for (Function function : module.op().getOps<Function>()) sweep(function);
  llvm::StringSet<> read;
  module.op().walk([&](ReadOp op) { read.insert(op.getVariable()); });
  for (VariableOp variable : llvm::make_early_inc_range(module.op().getOps<VariableOp>()))
    if (variable.getConstant() && !read.contains(variable.getSymName())) module.erase(variable);
}

}  // namespace weft::passes
