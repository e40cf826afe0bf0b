#pragma once

#include "weft/codegen/target.h"
#include "weft/ir/module.h"

namespace weft::codegen {

/// Chooses the schedule of each `weft.kernel` under `root`, and writes it into the op. An artifact has code
/// for several targets, so its distinct kernels are configured once for each.
void configure(mlir::Operation* root, const Target& target);

/// The loops of each kernel, by the schedule that it has.
std::string print_loops(const ir::Module& module, const Target& target);

}  // namespace weft::codegen
