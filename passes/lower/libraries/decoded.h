#pragma once

#include "graph/invariants.h"

namespace weft::passes {

/// Whether each element is computed from weights alone, of which one is stored as codes or in a
/// type narrower than `dtype`. A library would need a copy of it at full size.
bool is_decoded_weight(mlir::Value value, DType dtype, const Invariants& invariants);

}  // namespace weft::passes
