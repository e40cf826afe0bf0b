#include "cpu/kernels.h"

#include <mlir/IR/Verifier.h>

#include "cpu/lower.h"
#include "cpu/schedules.h"
#include "plan/kernel_set.h"

namespace weft::codegen::cpu {
namespace {

/// In the order in which they are tried.
std::vector<const Algorithm*> algorithms_for(const KernelView& view) {
  switch (ir::KernelOp(view.op).getKind()) {
    case ir::KernelKind::map: return {&by_rows};
    case ir::KernelKind::reduction: return {&depthwise, &by_rows};
    case ir::KernelKind::contraction:
      if (llvm::isa<ir::WinogradOp>(view.dominant.front())) return {&winograd};
      if (llvm::isa<ir::WinogradGradientOp>(view.dominant.front())) return {&winograd_gradient};
      if (llvm::isa<ir::BlockMatmulOp>(view.dominant.front())) return {&block_matmul};
      return {&streaming_matmul, &few_rows_matmul, &blocked_matmul};
    case ir::KernelKind::attention: return {&decoding_attention, &tiled_attention};
    case ir::KernelKind::attention_gradient: return {&attention_gradient};
    case ir::KernelKind::update: return {&serial_update};
    case ir::KernelKind::recurrence: return {&serial_recurrence};
    case ir::KernelKind::sort: return {&merge_sort};
    case ir::KernelKind::trees: return {&tree_ensemble};
    case ir::KernelKind::custom: return {&custom_call};
  }
  ir::internal_error("unknown kind of kernel");
}

}  // namespace

void configure(const KernelView& view, const Target& target) {
  configure_with(algorithms_for(view), view, target);
}

std::vector<mlir::DictionaryAttr> schedules_for(const KernelView& view, const Target& target) {
  std::vector<mlir::DictionaryAttr> all;
  if (view.domain.size() == 0) return all;
  for (const Algorithm* algorithm : algorithms_for(view))
    llvm::append_range(all, algorithm->schedules(view, target, /*with_others=*/all.empty()));
  return all;
}

Kernels::Kernels(mlir::ModuleOp kernels, const Target& target, bool verify)
    : functions(mlir::ModuleOp::create(kernels.getLoc())) {
  load_kernel_dialects(*kernels.getContext());
  for (ir::Function holder : kernels.getOps<ir::Function>()) {
    if (holder.getOps<ir::KernelOp>().empty()) {
      table.push_back({.tasks = 0});
      continue;
    }
    const KernelView view(*holder.getOps<ir::KernelOp>().begin());
    KernelBuilder kernel(*functions, holder.getName(), view.op, target);
    int64_t tasks = 0;
    const auto body = [&] { tasks = emit_with(algorithms_for(view), view, kernel); };
    holder->hasAttr(guard_marker) ? when(kernel.all_is_well(), body) : body();
    if (tasks > UINT32_MAX)
      ir::fail_at(holder.getLoc(), "the kernel would have {} tasks, which is too many", tasks);
    table.push_back({.symbol = holder.getName().str(),
                     .tasks = static_cast<uint32_t>(tasks),
                     .scratch_bytes = static_cast<uint64_t>(kernel.scratch_bytes()),
                     .cuts = kernel.cuts()});
    if (auto call = llvm::dyn_cast<ir::CustomCallOp>(view.op->getRegion(0).front().front()))
      table.back().custom = call.getKernel();
  }
  if (verify)
    if (auto error = ir::first_error(kernels.getContext(), [&] { return mlir::verify(*functions); }))
      ir::internal_error("after scheduling: " + *error);
  tidy_kernels(*functions);
}

}  // namespace weft::codegen::cpu
