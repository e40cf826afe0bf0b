#pragma once

#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {

/// A user's own source. It leaves text in two attributes of the kernel's function, for the printer.
extern const Algorithm custom_source;

/// What ends the function's body, and what comes before all kernels.
inline constexpr llvm::StringLiteral source_marker = "weft.source", helpers_marker = "weft.helpers";

}  // namespace weft::codegen::gpu
