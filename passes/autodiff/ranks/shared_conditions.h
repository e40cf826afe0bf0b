#pragma once

#include "autodiff/ranks/weight_sources.h"

namespace weft::passes {

/// Makes a run of a differentiated entry fail if the ranks take different ways through a loop or a branch
/// that decides the value of a trainable variable.
void check_shared_conditions(ir::Function entry, const WeightSources& sources);

}  // namespace weft::passes
