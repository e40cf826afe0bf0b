#pragma once

#include "weft/codegen/target.h"

namespace weft::codegen::gpu {

/// The GPU that the options name, within the limits of the device if that is here.
Target target_for(const CompileOptions& options);

}  // namespace weft::codegen::gpu
