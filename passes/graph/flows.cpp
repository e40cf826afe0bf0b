#include "graph/flows.h"

namespace weft::passes {
namespace {

using namespace ir;
using Flows = llvm::SmallVector<Flow, 2>;

bool is_loop_state(mlir::Operation* op, unsigned position) {
  auto scan = llvm::dyn_cast<ScanOp>(op);
  return scan ? std::cmp_less(position, scan.getCarries()) : llvm::isa<WhileOp>(op);
}

Flows into_state(mlir::Operation* loop, unsigned position) {
  return {{loop->getOperand(position)}, {yielded(loop->getRegion(0))[position]}};
}

Flows into_argument(mlir::Operation* op, unsigned position) {
  if (llvm::isa<Function>(op)) return {};
  if (is_loop_state(op, position)) return into_state(op, position);
  // The body of a custom gradient gets the result and a cotangent, which is laid out like it.
  if (llvm::isa<CustomGradientOp>(op)) return {{op->getOperand(0)}};
  return {{op->getOperand(position), llvm::isa<ScanOp>(op) ? -1 : 0}};
}

Flows into_result(mlir::Operation* op, unsigned position) {
  if (is_loop_state(op, position)) return into_state(op, position);
  if (llvm::isa<BarrierOp, StopGradientOp, CustomGradientOp, CustomKernelOp>(op))
    return {{op->getOperand(position)}};
  Flows flows;
  for (mlir::Region& body : op->getRegions())
    flows.push_back({yielded(body)[position], llvm::isa<ScanOp>(op) ? 1 : 0});
  return flows;
}

}  // namespace

Flows flows_into(mlir::Value value) {
  if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(value))
    return into_argument(argument.getOwner()->getParentOp(), argument.getArgNumber());
  return into_result(value.getDefiningOp(), llvm::cast<mlir::OpResult>(value).getResultNumber());
}

}  // namespace weft::passes
