#pragma once

// Versions 1 and 2 have a kind of step for each library.

#include "artifact/decode.h"

namespace weft::artifact {

/// The call that such a step means.
std::optional<Call> migrate_call(const metadata::Step& step);

/// Whether it prefers cuBLASLt's ReLU, which may drop a NaN. Its fallback runs instead.
bool is_withdrawn(const metadata::Choice& choice);

}  // namespace weft::artifact
