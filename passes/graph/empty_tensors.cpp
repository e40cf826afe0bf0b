#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

void skip(ScanOp scan) {
  Builder b(scan);
  Values results(scan.getInputs().take_front(scan.getCarries()));
  for (const mlir::Value stack : scan.getResults().drop_front(scan.getCarries()))
    results.push_back(b.zeros_like(stack));
  replace(scan, results);
}

void remove_if_empty(mlir::Operation* op) {
  if (llvm::isa<CheckOp>(op) && is_empty(op->getOperand(0))) return op->erase();
  if (auto scan = llvm::dyn_cast<ScanOp>(op); scan && scan.getLength() == 0) return skip(scan);
  if (op->getNumResults() != 1 || op->getNumRegions() > 0 || llvm::isa<ConstantOp, BarrierOp>(op)) return;
  Builder b(op);
  const Expr result = b(op->getResult(0));
  if (is_empty(result)) return replace(op, result.like(0));
  if (llvm::none_of(op->getOperands(), is_empty)) return;
  if (llvm::isa<ConcatOp>(op))
    return op->setOperands(llvm::filter_to_vector(op->getOperands(), std::not_fn(is_empty)));
  if (has<trait::Update>(op)) return replace(op, op->getOperand(0));
  // What is left combines no elements: a reduction, or the sums of a matmul or a convolution.
  auto reduction = llvm::dyn_cast<ReduceOp>(op);
  replace(op, result.like(identity_of(reduction ? reduction.getKind() : Reduction::sum, result.dtype())));
}

}  // namespace

void remove_empty_tensors(Module& module) { module.op().walk(remove_if_empty); }

}  // namespace weft::passes
