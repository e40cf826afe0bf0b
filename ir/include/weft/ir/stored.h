#pragma once

#include "weft/ir/ops.h"

namespace weft::ir {

/// Undoes all that passes have decided, and leaves only the ops and the forms of a stored graph. Whatever
/// takes a graph from outside calls it, so no pass meets another's work out of turn, or trusts a claim that
/// text makes.
void remove_decisions(mlir::Operation* root);

}  // namespace weft::ir
