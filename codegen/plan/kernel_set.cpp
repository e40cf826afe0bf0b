#include "plan/kernel_set.h"

#include "weft/ir/builder.h"
#include "weft/ir/limits.h"
#include "weft/ir/traversal.h"
#include "weft/runtime/steps.h"

namespace weft::codegen {

namespace {

std::string text_of(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  return text;
}

}  // namespace

KernelSet::KernelSet(mlir::MLIRContext* context)
    : module_(mlir::ModuleOp::create(mlir::UnknownLoc::get(context))) {}

uint32_t KernelSet::add(ir::KernelOp kernel, bool is_guarded) {
  // Attributes are unique in their context.
  const std::string key =
      fmt::format("{} {} ", is_guarded, kernel->getAttr(ir::limits_marker).getAsOpaquePointer()) +
      ir::structure_of(kernel.getBody().front(), {});
  const auto [entry, is_new] = numbers_.try_emplace(key, numbers_.size());
  if (!is_new) return entry->second;

  mlir::ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  b.setInsertionPointToEnd(module_->getBody());
  auto custom = llvm::dyn_cast<ir::CustomCallOp>(kernel.getBody().front().front());
  const std::string name = fmt::format("{}_{}{}", ir::stringifyKernelKind(kernel.getKind()).str(),
                                       entry->second, custom ? "_" + custom.getKernel().str() : "");
  auto function = ir::Function::create(b, name, b.getFunctionType(kernel.getOperandTypes(), {}));
  if (is_guarded) function->setAttr(guard_marker, b.getUnitAttr());
  b.setInsertionPointToEnd(function.addEntryBlock());
  auto copy = llvm::cast<ir::KernelOp>(b.clone(*kernel));
  copy->setOperands(function.getArguments());
  copy.removeNotesAttr();
  copy->removeAttr(ir::live_marker);
  mlir::func::ReturnOp::create(b);
  return entry->second;
}

uint32_t KernelSet::add_guarded_copy(uint64_t bytes, size_t count) {
  ir::Builder b(module_->getLoc(), module_->getContext());
  const DType word = bytes % 4 == 0 ? u32 : u8;
  const llvm::SmallVector<mlir::Type> types(count, b.type(word, static_cast<int64_t>(bytes / size_of(word))));
  mlir::Block holder;
  holder.addArguments(types, llvm::SmallVector<mlir::Location>(count, b.getLoc()));
  b.setInsertionPointToEnd(&holder);
  auto kernel = b.add<ir::KernelOp>(types, holder.getArguments(), b.choice("kind", ir::KernelKind::map));
  b.fill(kernel.getBody(), types, [](mlir::ValueRange arguments) { return ir::Values(arguments); });
  return add(kernel, /*is_guarded=*/true);
}

std::string KernelSet::text() const { return text_of(module()); }

std::string KernelSet::text_for(llvm::ArrayRef<artifact::Program> programs) const {
  llvm::DenseSet<size_t> launched;
  for (const artifact::Program& program : programs)
    for_each_step(program.steps, [&](const artifact::Step& step, int) {
      if (const auto* launch = std::get_if<artifact::Launch>(&step.action)) launched.insert(launch->kernel);
    });
  const mlir::OwningOpRef<mlir::ModuleOp> copy = module().clone();
  for (auto [number, holder] : llvm::enumerate(copy.get().getOps<ir::Function>()))
    if (!launched.contains(number)) holder.front().front().erase();
  return text_of(*copy);
}

}  // namespace weft::codegen
