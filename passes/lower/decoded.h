#pragma once

#include "graph/invariants.h"

namespace weft::passes {

/// Whether each element is computed from weights alone, of which one is stored as codes or in a
/// narrower type.
bool is_decoded_weight(mlir::Value value, const Invariants& invariants);

}  // namespace weft::passes
