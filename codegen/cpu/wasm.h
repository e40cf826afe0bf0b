#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace weft::codegen::cpu {

/// Replaces the ops that WebAssembly has no instruction for. LLVM would call a library for each lane of them,
/// and an object has none.
void expand_for_wasm(mlir::ModuleOp kernels);

}  // namespace weft::codegen::cpu
