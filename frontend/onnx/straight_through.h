#pragma once

// Integers have no gradient. So that a quantised model trains as in quantisation-aware training, codes have
// `Datum::levels` beside them: floats that only a gradient reads, and whose gradient they take.

#include "importer.h"

namespace weft::onnx {

/// Integers as floats, with the gradient of their levels if they have any.
Value as_levels(const Datum& codes);

/// Gives levels to the results of a node that moves, pools or casts integers which have them.
void pass_levels(const Invocation& invocation, Data& results);

}  // namespace weft::onnx
