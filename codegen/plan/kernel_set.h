#pragma once

#include <llvm/ADT/StringMap.h>

#include "weft/ir/module.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

/// The distinct kernels of a plan, each in a function of its own. That module is all that a back end needs,
/// and says nothing of weights or source lines.
class KernelSet {
 public:
  explicit KernelSet(mlir::MLIRContext* context);

  /// The number of a kernel like this one. A guarded one does nothing once a check has failed.
  uint32_t add(ir::KernelOp kernel, bool is_guarded);
  uint32_t add_guarded_copy(uint64_t bytes, size_t count);

  mlir::ModuleOp module() const { return *module_; }
  /// The module, for `ir::Module::parse`.
  std::string text() const;
  /// The same with only the kernels that these programs launch. The functions of the others are empty.
  std::string text_for(llvm::ArrayRef<artifact::Program> programs) const;

 private:
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  llvm::StringMap<uint32_t> numbers_;
};

/// The attribute of a guarded kernel's function.
inline constexpr llvm::StringLiteral guard_marker = "weft.guarded";

}  // namespace weft::codegen
