#pragma once

#include "plan/kernel_set.h"
#include "plan/record.h"
#include "weft/codegen/target.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

/// Turns a fused module into step lists over planned arenas: an artifact without its code. Its variables are
/// the module's, in order.
artifact::Artifact plan(const ir::Module& module, KernelSet& kernels, const Target& target,
                        PlanRecord* record = nullptr);

}  // namespace weft::codegen
