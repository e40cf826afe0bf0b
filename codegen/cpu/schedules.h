#pragma once

// The algorithms for a CPU. Each writes the body of one task, and returns how many tasks there are.

#include "emit/schedule.h"

namespace weft::codegen::cpu {

using Algorithm = codegen::Algorithm<int64_t>;

/// Maps and reductions.
extern const Algorithm by_rows;
extern const Algorithm depthwise;
extern const Algorithm blocked_matmul, streaming_matmul, few_rows_matmul, block_matmul, winograd,
    winograd_gradient;
extern const Algorithm tiled_attention, decoding_attention, attention_gradient;
/// The result already holds the elements that the update starts from.
extern const Algorithm serial_update;
extern const Algorithm serial_recurrence, merge_sort, tree_ensemble;
/// A user's own function.
extern const Algorithm custom_call;

}  // namespace weft::codegen::cpu
