#include "graph/attention/chain.h"

namespace weft::passes {

using namespace ir;

namespace {

// No model has more ops between its scores and its softmax, and the search branches at each.
constexpr int max_steps = 12;

bool is_too_long(const Chain& chain) {
  return llvm::count_if(chain, [](mlir::OpOperand* each) { return !only_renames(each->getOwner()); }) >
         max_steps;
}

Chain search_back(mlir::OpOperand& use, bool keeps_size) {
  std::vector<Chain> open{{&use}};
  llvm::SmallDenseSet<mlir::Operation*> seen;
  Chain shared;
  for (size_t next = 0; next < open.size(); ++next) {
    const Chain chain = open[next];
    mlir::Operation* op = chain.front()->get().getDefiningOp();
    if (llvm::isa_and_nonnull<MatmulOp>(op)) {
      if (llvm::all_of(chain, [](mlir::OpOperand* each) { return each->get().hasOneUse(); })) return chain;
      if (shared.empty()) shared = chain;
    }
    if (!passes_along(op) || is_too_long(chain) || !seen.insert(op).second) continue;
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      if (!is_float(dtype_of(operand.get())) || (keeps_size && size_of(operand.get()) != size_of(use.get())))
        continue;
      open.push_back(chain);
      open.back().insert(open.back().begin(), &operand);
    }
  }
  return shared;
}

}  // namespace

bool passes_along(mlir::Operation* op) {
  return has<trait::Pointwise>(op) || has<trait::Movement>(op) ||
         llvm::isa_and_nonnull<StopGradientOp, CustomGradientOp, ReluOp, SigmoidOp>(op);
}

Chain chain_to(mlir::OpOperand& use) {
  // A bias that is broadcast may come from a matmul too.
  const Chain chain = search_back(use, /*keeps_size=*/true);
  return chain.empty() ? search_back(use, /*keeps_size=*/false) : chain;
}

Chain chain_from(mlir::Value value, llvm::function_ref<bool(mlir::OpOperand&)> is_end,
                 llvm::function_ref<bool(mlir::Operation*)> passes) {
  std::vector<Chain> open{{}};
  llvm::SmallDenseSet<mlir::Operation*> seen;
  for (size_t next = 0; next < open.size(); ++next) {
    const mlir::Value last = next == 0 ? value : open[next].back()->getOwner()->getResult(0);
    for (mlir::OpOperand& use : last.getUses()) {
      Chain chain = open[next];
      chain.push_back(&use);
      if (is_end(use)) return chain;
      mlir::Operation* op = use.getOwner();
      if (passes(op) && is_float(dtype_of(op->getResult(0))) && !is_too_long(chain) && seen.insert(op).second)
        open.push_back(std::move(chain));
    }
  }
  return {};
}

}  // namespace weft::passes
