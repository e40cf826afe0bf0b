#include "weft/ir/stored.h"

#include "weft/ir/column_sum.h"
#include "weft/ir/custom_kernel.h"
#include "weft/ir/decompose.h"
#include "weft/ir/diagnostics.h"
#include "weft/ir/limits.h"
#include "weft/ir/narrow.h"
#include "weft/ir/quantize.h"
#include "weft/ir/small_factor.h"

namespace weft::ir {

void remove_decisions(mlir::Operation* root) {
  decompose(root, has<trait::Internal>);
  root->walk([](mlir::Operation* op) {
    op->removeAttr(decoding_marker);
    op->removeAttr(quick_marker);
    op->removeAttr(nonpositive_marker);
    op->removeAttr(small_factor_marker);
    op->removeAttr(column_sum_marker);
    op->removeAttr(mask_marker);
    if (auto loop = llvm::dyn_cast<WhileOp>(op); loop && loop.getTrips() != 0) loop.setTrips(0);
    if (auto scatter = llvm::dyn_cast<ScatterOp>(op)) scatter.setGrouped(false);
    if (auto gradient = llvm::dyn_cast<AttentionGradientOp>(op)) gradient.setByKeys(false);
    if (llvm::isa<MatmulOp>(op) || has<trait::Convolves>(op) || has<trait::Attends>(op)) widen_factors(op);
    if (llvm::isa<CustomKernelOp>(op)) op->setAttr(loaded_marker, mlir::UnitAttr::get(op->getContext()));
    if (llvm::isa<CustomCallOp>(op))
      fail_at(op->getLoc(),
              "this dump lacks the formula of a custom kernel; load the file that Graph::save wrote");
    if (!has<trait::Internal>(op)) return;
    if (llvm::isa<BlankOp>(op)) return replace(op, Builder(op).zeros_like(op->getResult(0)));
    if (has<trait::Forwards>(op)) return replace(op, op->getOperand(0));
    mlir::Region& body = op->getRegion(0);
    mlir::IRMapping mapping;
    replace(op, Builder(op).copy_body(body, op->getOperands().take_front(body.getNumArguments()), mapping));
  });
}

}  // namespace weft::ir
