#include "weft/ir/builder.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

/// Joins many parts in steps, so that no op has more operands than a kernel can.
void split_concat(ConcatOp op) {
  constexpr size_t most = max_gpu_operands / 2;
  Builder b(op);
  while (op.getNumOperands() > most) {
    Values joined;
    const auto parts = llvm::map_to_vector(op.getInputs(), std::ref(b));
    for (size_t first = 0; first < parts.size(); first += most)
      joined.push_back(
          stored(concat(llvm::ArrayRef(parts).drop_front(first).take_front(most), op.getAxis())));
    op->setOperands(joined);
  }
}

/// One kernel's blocks own queries, and another's keys.
void split_gradient(AttentionGradientOp op) {
  auto by_keys = llvm::cast<AttentionGradientOp>(Builder(op).clone(*op));
  op.getOfKey().replaceAllUsesWith(by_keys.getOfKey());
  op.getOfValue().replaceAllUsesWith(by_keys.getOfValue());
}

}  // namespace

void split_for_gpu(Module& module) {
  module.op().walk(split_concat);
  module.op().walk(split_gradient);
}

}  // namespace weft::passes
