#pragma once

#include <optional>

#include "emit/attention_head.h"
#include "gpu/block.h"

namespace weft::codegen::gpu {

/// The schedule for a few queries, if the target and the sizes allow. Otherwise it writes nothing.
std::optional<Grid> schedule_decoding(const AttentionHead& head);

}  // namespace weft::codegen::gpu
