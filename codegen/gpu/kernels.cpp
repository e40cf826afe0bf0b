#include "gpu/kernels.h"

#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Dominance.h>
#include <mlir/IR/Iterators.h>
#include <mlir/IR/Verifier.h>
#include <mlir/Transforms/CSE.h>

#include "gpu/intrinsics.h"
#include "gpu/ops/ops.h"
#include "gpu/schedules/custom.h"
#include "gpu/schedules/schedules.h"
#include "plan/kernel_set.h"

namespace weft::codegen::gpu {
namespace {

/// In the order in which they are tried.
std::vector<const Algorithm*> algorithms_for(const KernelView& view) {
  switch (ir::KernelOp(view.op).getKind()) {
    case ir::KernelKind::map: return {&transposing_map, &plain_map};
    case ir::KernelKind::reduction: return {&matrix_vector, &team_reduction};
    case ir::KernelKind::contraction: return {&streaming_matmul, &mma_matmul, &fma_matmul};
    case ir::KernelKind::attention: return {&decoding_attention, &tiled_attention};
    case ir::KernelKind::attention_gradient: return {&attention_gradient};
    case ir::KernelKind::update: return {&serial_update};
    case ir::KernelKind::recurrence: return {&team_recurrence};
    case ir::KernelKind::sort: return {&bitonic_sort};
    case ir::KernelKind::trees: return {&tree_ensemble};
    case ir::KernelKind::custom: return {&custom_source};
  }
  ir::internal_error("unknown kind of kernel");
}

/// The block takes each of the small kernel's tasks in turn.
void emit_prologue(const KernelView& view, KernelBuilder& kernel) {
  std::vector<Buffer> results;
  for (const mlir::Value result : view.op->getResults())
    results.push_back(named(kernel.allocate(ir::dtype_of(result), ir::size_of(result)), "prologue"));
  // Their number is known only once the code is written.
  const Number tasks = kernel.integer(INT32_MAX);
  for_range(0, tasks, [&](Number task) {
    kernel.nested(view.op, results, task, [&] {
      const Grid grid = emit_with(algorithms_for(view), view, kernel);
      tasks.value().getDefiningOp<mlir::arith::ConstantOp>().setValueAttr(
          kernel.builder().getI64IntegerAttr(grid.blocks));
    });
  });
  mlir::gpu::BarrierOp::create(kernel.builder());
}

/// Only for the reader's sake: the device's compiler optimises.
void tidy(mlir::ModuleOp functions) {
  mlir::IRRewriter rewriter(functions.getContext());
  mlir::DominanceInfo dominance;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, functions);
  functions.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([](mlir::Operation* op) {
    if (mlir::isOpTriviallyDead(op)) op->erase();
  });
}

void configure_prologues(const KernelView& view, const Target& target) {
  for (ir::KernelOp prologue : view.prologues) {
    // It has one block to itself, with the threads of the kernel around it.
    const auto threads = ir::KernelOp(view.op).getScheduleAttr().getAs<mlir::IntegerAttr>("threads");
    Target one_block = target;
    one_block.multiprocessors = 1;
    one_block.block_threads = one_block.large_block_threads =
        std::min<int>(threads.getInt(), target.block_threads);
    one_block.shared_bytes = 16 << 10;
    const KernelView inner(prologue);
    configure_with(std::vector{prologue.getKind() == ir::KernelKind::map ? &plain_map : &team_reduction},
                   inner, one_block);
    mlir::NamedAttrList fields(prologue.getScheduleAttr());
    fields.set("threads", threads);
    if (fields.get("turns")) fields.set("turns", mlir::IntegerAttr::get(threads.getType(), 1));
    prologue.setScheduleAttr(fields.getDictionary(prologue.getContext()));
  }
}

}  // namespace

void configure(const KernelView& view, const Target& target) {
  configure_with(algorithms_for(view), view, target);
  configure_prologues(view, target);
}

std::vector<mlir::DictionaryAttr> schedules_for(const KernelView& view, const Target& target) {
  std::vector<mlir::DictionaryAttr> all;
  if (view.domain.size() == 0) return all;
  for (const Algorithm* algorithm : algorithms_for(view))
    // It never beats tensor cores.
    if (all.empty() || algorithm != &fma_matmul)
      llvm::append_range(all, algorithm->schedules(view, target, /*with_others=*/true));
  return all;
}

void set_schedule(const KernelView& view, mlir::DictionaryAttr schedule, const Target& target) {
  ir::KernelOp(view.op).setScheduleAttr(schedule);
  configure_prologues(view, target);
}

bool depends_on_architecture(mlir::ModuleOp kernels) {
  bool depends = false;
  kernels.walk([&](ir::KernelOp op) {
    const std::string_view name = op.getScheduleAttr().getAs<mlir::StringAttr>("algorithm").getValue();
    const auto by_warpgroups = op.getScheduleAttr().getAs<mlir::BoolAttr>("by_warpgroups");
    depends |= name == mma_matmul.name || name == streaming_matmul.name ||
               (by_warpgroups && by_warpgroups.getValue());
  });
  return depends;
}

Kernels::Kernels(mlir::ModuleOp kernels, const Target& target, bool verify)
    : functions(mlir::ModuleOp::create(kernels.getLoc())) {
  kernels.getContext()
      ->loadDialect<mlir::arith::ArithDialect, mlir::math::MathDialect, mlir::memref::MemRefDialect,
                    mlir::scf::SCFDialect, mlir::vector::VectorDialect, ops::GpuDialect>();
  for (ir::Function holder : kernels.getOps<ir::Function>()) {
    const KernelView view(*holder.getOps<ir::KernelOp>().begin());
    KernelBuilder kernel(*functions, holder.getName(), view.op, target);
    if (target.overlaps_launches) await_predecessor(kernel);
    // Not a branch around it all, since PoCL miscompiles barriers within one.
    if (holder->hasAttr(guard_marker)) kernel.guard_results(kernel.all_is_well());
    for (const ir::KernelOp prologue : view.prologues) emit_prologue(KernelView(prologue), kernel);
    const Grid grid = emit_with(algorithms_for(view), view, kernel);
    if (grid.blocks > INT32_MAX)
      ir::fail_at(holder.getLoc(), "the kernel would have {} blocks, which is too many", grid.blocks);
    if (kernel.scratch_bytes() >
        (grid.has_dynamic_scratch ? target.dynamic_shared_bytes : target.shared_bytes))
      ir::internal_error(
          fmt::format("{} takes {} bytes of shared memory", holder.getName().str(), kernel.scratch_bytes()));
    table.push_back({holder.getName().str(), static_cast<uint32_t>(grid.blocks),
                     static_cast<uint64_t>(kernel.scratch_bytes()), static_cast<uint32_t>(grid.threads),
                     static_cast<uint32_t>(grid.phases)});
    table.back().has_dynamic_scratch = grid.has_dynamic_scratch;
    table.back().is_persistent = grid.is_persistent;
    table.back().awaits_predecessor = target.overlaps_launches;
    kernel.function().walk([&](ops::TensorMapOp map) {
      table.back().tensor_maps.push_back({map.getInput(), map.getRows(), map.getColumns(), map.getPitch(),
                                          map.getOrigins(), map.getBoxRows(), map.getElementBytes()});
    });

    if (auto call = llvm::dyn_cast<ir::CustomCallOp>(view.op->getRegion(0).front().front()))
      table.back().custom = call.getKernel();
    if (grid.resident_blocks > 1)
      kernel.function()->setAttr(resident_marker, kernel.builder().getI32IntegerAttr(grid.resident_blocks));
  }
  if (verify)
    if (auto error = ir::first_error(kernels.getContext(), [&] { return mlir::verify(*functions); }))
      ir::internal_error("after scheduling: " + *error);
  tidy(*functions);
}

}  // namespace weft::codegen::gpu
