#include "cpu/kernels.h"

#include "cpu/lower.h"
#include "cpu/schedules.h"
#include "weft/ir/traversal.h"

namespace weft::codegen::cpu {
namespace {

int64_t schedule(const KernelView& view, KernelBuilder& kernel) {
  switch (ir::KernelOp(view.op).getKind()) {
    case ir::KernelKind::map:
    case ir::KernelKind::reduction: return schedule_rows(view, kernel);
    case ir::KernelKind::contraction: return schedule_contraction(view, kernel);
    case ir::KernelKind::attention: return schedule_attention(view, kernel);
    case ir::KernelKind::attention_gradient: return schedule_attention_gradient(view, kernel);
    case ir::KernelKind::update: return schedule_update(view, kernel);
    case ir::KernelKind::recurrence: return schedule_recurrence(view, kernel);
    case ir::KernelKind::sort: return schedule_sort(view, kernel);
  }
  ir::internal_error("unknown kind of kernel");
}

}  // namespace

Kernels::Kernels(mlir::MLIRContext* context, const Target& target)
    : target_(target), functions_(mlir::ModuleOp::create(mlir::UnknownLoc::get(context))) {
  load_kernel_dialects(*context);
}

uint32_t Kernels::add(const KernelView& view, bool writes_variables) {
  ir::KernelOp op = view.op;
  const std::string key = ir::structure_of(op.getBody().front(), {}) + (writes_variables ? "guarded" : "");
  const auto [entry, is_new] = numbers_.try_emplace(key, table_.size());
  if (!is_new) return entry->second;

  const std::string name = fmt::format("{}_{}", ir::stringifyKernelKind(op.getKind()).str(), table_.size());
  KernelBuilder kernel(*functions_, name, op, target_);
  int64_t tasks = 0;
  const auto body = [&] { tasks = schedule(view, kernel); };
  writes_variables ? when(kernel.all_is_well(), body) : body();
  if (tasks > UINT32_MAX)
    ir::fail_at(op.getLoc(), "the kernel would have {} tasks, which is too many", tasks);
  table_.push_back({name, static_cast<uint32_t>(tasks), static_cast<uint64_t>(kernel.scratch_bytes())});
  return entry->second;
}

}  // namespace weft::codegen::cpu
