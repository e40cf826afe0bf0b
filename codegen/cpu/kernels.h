#pragma once

#include <llvm/ADT/StringMap.h>

#include "emit/kernel_view.h"
#include "plan/plan.h"

namespace weft::codegen::cpu {

/// The CPU functions of a module's kernels. Kernels that are alike share one.
class Kernels final : public KernelTable {
 public:
  Kernels(mlir::MLIRContext* context, const Target& target);

  uint32_t add(const KernelView& view, bool writes_variables) override;

  mlir::ModuleOp functions() const { return *functions_; }
  const std::vector<artifact::Kernel>& table() const { return table_; }

 private:
  const Target& target_;
  mlir::OwningOpRef<mlir::ModuleOp> functions_;
  std::vector<artifact::Kernel> table_;
  llvm::StringMap<uint32_t> numbers_;
};

}  // namespace weft::codegen::cpu
