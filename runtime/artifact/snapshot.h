#pragma once

#include "execute/executable_state.h"

namespace weft {

/// With other values than the executable's own for the variables that entries assign.
artifact::Snapshot take_snapshot(ExecutableState& state, Bindings bindings);

void save_artifact(ExecutableState& state, Bindings bindings, const std::filesystem::path& path);

}  // namespace weft
