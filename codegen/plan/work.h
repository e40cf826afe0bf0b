#pragma once

#include "emit/kernel_view.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

/// Fills in what a profile shows of a launch: its source line, its arithmetic and its traffic.
void describe_work(const KernelView& view, artifact::Launch& launch);

}  // namespace weft::codegen
