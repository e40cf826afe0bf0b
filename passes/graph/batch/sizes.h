#pragma once

#include "graph/batch/constants.h"

namespace weft::passes {

/// An entry, and the size of its batch.
struct Sized {
  ir::Function entry;
  int64_t rows;
};

/// The op of `larger` that takes or makes a value which differs by more than its number of rows, or null.
/// Both entries have been analysed with these `constants`.
mlir::Operation* dependence_on_size(Sized smaller, Sized larger, Constants& constants);

/// An op that two entries have in the same place, but with another float constant, as `x / x.shape(0)` has;
/// or null. Where their ops differ it shows nothing, since a user's entries may be written in other ways.
mlir::Operation* dependence_by_constant(ir::Function first, ir::Function second);

}  // namespace weft::passes
