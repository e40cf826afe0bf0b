#pragma once

#include "execute/executable_state.h"

namespace weft {

/// What a file keeps of an executable. The handles are the live ones, not copies.
struct Snapshot {
  artifact::Artifact artifact;
  Bindings bindings;
};

/// Replaces each prepare program whose sources cannot change after loading with its results, if this
/// processor can compute them, and leaves out the variables that are then unused.
Snapshot take_snapshot(Executable::State& state);

}  // namespace weft
