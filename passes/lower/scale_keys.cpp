// PyTorch exports attention with the keys scaled after they are transposed. That product would be stored
// transposed, by a kernel of its own, and attention would read it back across the rows. Before the transposes
// it is a part of the epilogue that makes the keys, and gives the same numbers.

#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// The use at which a chain of reshapes and transposes begins, of which `use` alone sees any.
mlir::OpOperand& start_of_views(mlir::OpOperand& use) {
  mlir::OpOperand* start = &use;
  while (start->get().hasOneUse() &&
         llvm::isa_and_nonnull<ReshapeOp, TransposeOp>(start->get().getDefiningOp()))
    start = &start->get().getDefiningOp()->getOpOperand(0);
  return *start;
}

void scale_early(AttentionOp attention) {
  auto scaled = start_of_views(attention.getKeyMutable()).get().getDefiningOp<MulOp>();
  const std::optional<Scalar> factor = scaled ? splat_of(scaled.getRhs()) : std::nullopt;
  if (!factor) return;
  mlir::OpOperand& start = start_of_views(scaled.getLhsMutable());
  if (start.getOwner() == scaled) return;
  Builder b(start.getOwner());
  b.setLoc(scaled.getLoc());
  start.set(b(start.get()) * *factor);
  replace(scaled, scaled.getLhs());
}

}  // namespace

void scale_keys_early(Module& module) {
  std::vector<AttentionOp> all;
  module.op().walk([&](AttentionOp attention) { all.push_back(attention); });
  llvm::for_each(all, scale_early);
}

}  // namespace weft::passes
