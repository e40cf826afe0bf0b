#pragma once

#include <llvm/IR/Module.h>
#include <mlir/IR/BuiltinOps.h>

#include <memory>

namespace weft::codegen::cpu {

/// Loads the dialects that kernels are written in and lowered through.
void load_kernel_dialects(mlir::MLIRContext& context);

/// Hoists what loops do not change, and removes what stands twice or is never used.
void tidy_kernels(mlir::ModuleOp kernels);

/// Lowers kernels in place to the LLVM dialect, with each buffer as a bare pointer, and translates them.
std::unique_ptr<llvm::Module> lower_to_llvm(mlir::ModuleOp kernels, llvm::LLVMContext& context);

}  // namespace weft::codegen::cpu
