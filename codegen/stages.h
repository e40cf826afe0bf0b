#pragma once

// The parts of pipeline.cpp after which an inspection can stop.

#include "weft/codegen/target.h"
#include "weft/ir/module.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

/// Runs the graph passes until the module is at `stage`, or fused. Returns their remarks.
std::vector<std::string> transform(ir::Module& module, Stage stage, const Target& target,
                                   const CompileOptions& options);

/// The source of the kernels of a `KernelSet`, and of the megakernels that it puts into `artifact`.
artifact::Code gpu_code_for(artifact::Artifact& artifact, mlir::ModuleOp kernels, const Target& target,
                            const CompileOptions& options);

}  // namespace weft::codegen
