#pragma once

#include <mlir/IR/BuiltinOps.h>

#include "weft/codegen/target.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen::gpu {

/// The kernels of a `KernelSet`, scheduled: a function of loops for each, and how to launch it.
struct Kernels {
  Kernels(mlir::ModuleOp kernels, const Target& target, bool verify);

  mlir::OwningOpRef<mlir::ModuleOp> functions;
  std::vector<artifact::Kernel> table;
};

/// Them as CUDA C or OpenCL C.
artifact::Code print_source(const Kernels& kernels, const Target& target);

}  // namespace weft::codegen::gpu
