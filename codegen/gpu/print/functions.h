#pragma once

// A GPU's source defines its own math functions, so that they give a CPU's bits whoever made the device's
// library. Only those that are exact come from the device.

#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <string>

namespace weft::codegen::gpu {

/// The name of the function for an op, such as "exp_f32", or nothing if the device's library has it.
std::string own_function_for(mlir::Operation* op);

/// The intrinsic that an op with `ir::quick_marker` is, or nothing. That for `exp` takes a power of two.
std::string_view quick_function_for(mlir::Operation* op);

/// The former function, of scalars.
mlir::OwningOpRef<mlir::func::FuncOp> define_own_function(mlir::Operation* op);

}  // namespace weft::codegen::gpu
