#pragma once

#include <span>

#include "weft/context.h"
#include "weft/runtime/artifact.h"

namespace weft {

/// Throws if the entry trains on its own, and an input lies in a tensor that `as_shard` gave.
void expect_no_shards(const artifact::Program& entry, std::span<const TensorView> inputs);

}  // namespace weft
