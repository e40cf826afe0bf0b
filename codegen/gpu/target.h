#pragma once

#include "weft/codegen/target.h"

namespace weft::codegen::gpu {

/// The GPU that the options name, within the limits of the device if that is here: for CUDA one for each
/// architecture, the newest first, and for HIP one for each width of a wavefront, the widest first.
std::vector<Target> targets_for(const CompileOptions& options);

}  // namespace weft::codegen::gpu
