#include "autodiff/ranks/shared_conditions.h"

#include "weft/ir/collectives.h"
#include "weft/ir/traversal.h"

namespace weft::passes {
namespace {

using namespace ir;

/// The check fails on the ranks with less than the greatest value, which ends the run on all.
void expect_shared(Expr value, std::string_view what) {
  const Expr own = cast(value, i64);
  value.builder().check(equal(own, all_reduce(Reduction::max, own)),
                        fmt::format("data_parallel: the ranks differ on {}, which decides a trainable "
                                    "variable; compute it from values that all ranks share, such as "
                                    "all_mean(loss)",
                                    what));
}

void expect_one_way(mlir::Operation* op) {
  Builder b(op);
  if (auto branch = llvm::dyn_cast<CondOp>(op)) {
    expect_shared(b(branch.getCondition()), "the condition of this branch");
  } else if (auto scan = llvm::dyn_cast<ScanOp>(op)) {
    expect_shared(b.constant(i64, {}, scan.getLength()), "the length of this scan");
  } else {
    expect_shared(b(op->getOperand(0)), "the condition of this loop");
    b.setInsertionPoint(op->getRegion(0).front().getTerminator());
    expect_shared(b(yielded(op->getRegion(0)).front()), "the condition of this loop");
  }
}

}  // namespace

void check_shared_conditions(Function entry, const WeightSources& sources) {
  llvm::DenseSet<mlir::Operation*> deciding;
  for (const mlir::Value value : sources.values) deciding.insert(value.getDefiningOp());
  // The runtime already compares the condition of an op that holds a collective. Outer ops come first, so the
  // collectives that are added here do not count.
  for (mlir::Operation* op : ops_within(entry))
    if (llvm::isa<CondOp, WhileOp, ScanOp>(op) && deciding.contains(op) && !involves_others(op))
      expect_one_way(op);
}

}  // namespace weft::passes
