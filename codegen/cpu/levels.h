#pragma once

// Some levels differ from the one below only in their dot products. Code has them only if a kernel uses
// those.

#include "weft/codegen/target.h"
#include "weft/ir/ops.h"

namespace weft::codegen::cpu {

/// The lowest level of the same vector width for which the kernels of a `KernelSet` are the same.
Target least_level(mlir::ModuleOp kernels, Target target);

/// The distinct ones of those, for several targets.
std::vector<Target> least_levels(mlir::ModuleOp kernels, const std::vector<Target>& targets);

}  // namespace weft::codegen::cpu
