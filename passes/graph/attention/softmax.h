#pragma once

#include <string>
#include <vector>

#include "weft/ir/module.h"

namespace weft::passes {

/// Replaces each softmax over the last axis that is spelled out in other ops. Returns a remark for each that
/// lies between two matmuls and is left alone, and for what only resembles one.
std::vector<std::string> find_softmaxes(ir::Module& module);

/// The remark that gives this reason.
std::string not_fused(mlir::Operation* softmax, std::string_view reason);

}  // namespace weft::passes
