#pragma once

#include "weft/runtime/artifact.h"

namespace weft {

/// Throws if the entry trains on its own, while a tensor that `as_shard` gave lives.
void expect_no_shards(const artifact::Program& entry);

}  // namespace weft
