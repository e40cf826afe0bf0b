#pragma once

#include "autodiff/ranks/weight_sources.h"

namespace weft::passes {

/// Makes a run fail before it changes a variable, if a value that differs between the ranks reaches a weight.
/// Returns a hash of the variables and the numbers that the updates use besides, which is not 0. It is the
/// same for any number of examples, unless that number is among them.
uint64_t check_own_values(const ir::Module& module, ir::Function entry, const WeightSources& sources);

/// Whether examples, which are inputs with an axis, reach a weight.
bool examples_reach_weights(ir::Function entry, const WeightSources& sources);

}  // namespace weft::passes
