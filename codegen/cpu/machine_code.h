#pragma once

// From kernels in upstream dialects to machine code.

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>
#include <mlir/IR/BuiltinOps.h>

#include <memory>
#include <string>
#include <vector>

#include "weft/codegen/target.h"

namespace weft::codegen::cpu {

class MachineCode {
 public:
  /// Lowers `kernels` in place and translates them. Each function takes its buffers, then the task, the
  /// scratch and the status, and becomes an `artifact::KernelFunction` of the same name.
  MachineCode(mlir::ModuleOp kernels, const Target& target);

  std::string llvm_text() const;
  std::string assembly() &&;
  /// An ELF shared object that needs no other.
  std::vector<std::byte> shared_object() &&;

 private:
  llvm::SmallString<0> generate(llvm::CodeGenFileType type);

  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
};

}  // namespace weft::codegen::cpu
