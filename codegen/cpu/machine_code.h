#pragma once

// From kernels in upstream dialects to machine code.

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>
#include <mlir/IR/BuiltinOps.h>

#include <memory>
#include <string>

#include "weft/codegen/target.h"

namespace weft::codegen::cpu {

/// An LLVM module for one architecture. Each function in it names the level that it needs.
class MachineCode {
 public:
  explicit MachineCode(const Target& target);

  /// Lowers `kernels` in place and adds them. Each function takes its buffers, then the task, the scratch and
  /// the status, and becomes an `artifact::KernelFunction` with `prefix` before its name.
  void add_kernels(mlir::ModuleOp kernels, const Target& target, std::string_view prefix = {});
  /// Adds LLVM IR, which runs on every processor of the architecture.
  void add_text(std::string_view text);

  llvm::Module& module() { return *module_; }
  std::string llvm_text() const;
  std::string assembly() &&;
  /// An object in its system's format, which is position-independent but for WebAssembly.
  std::string object() &&;

 private:
  void add(std::unique_ptr<llvm::Module> part);
  std::string generate(llvm::CodeGenFileType type);

  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
};

}  // namespace weft::codegen::cpu
