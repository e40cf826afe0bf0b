#pragma once

#include "weft/ir/builder.h"
#include "weft/passes/precision.h"

namespace weft::passes {

/// Adds the variables of which `weight` holds every number, perhaps rearranged or widened.
void note_variables(mlir::Value weight, Rounded& rounded);

/// Adds a check that no finite number of a weight becomes an infinity in f16, behind the op that makes it.
void check_fits_f16(mlir::Value weight);

}  // namespace weft::passes
