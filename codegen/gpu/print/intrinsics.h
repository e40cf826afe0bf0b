#pragma once

#include <mlir/IR/Operation.h>

#include <string>

namespace weft::codegen::gpu {

/// A small function of CUDA C that has an instruction of PTX.
struct Intrinsic {
  std::string name, definition;
};

/// That of an op of ops/ops.td. It takes a place as one pointer, and several results first, by reference.
Intrinsic intrinsic_for(mlir::Operation* op);
Intrinsic intrinsic_named(std::string_view name);

/// The part of `intrinsic_for` that is for warpgroups.
Intrinsic wgmma_intrinsic_for(mlir::Operation* op);

}  // namespace weft::codegen::gpu
