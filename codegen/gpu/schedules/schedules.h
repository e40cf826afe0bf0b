#pragma once

// The algorithms for a GPU. Each writes what one thread does, and returns the grid. None uses atomics on
// data, so results are the same on every run.

#include "emit/schedule.h"
#include "gpu/block.h"

namespace weft::codegen::gpu {

using Algorithm = codegen::Algorithm<Grid>;

extern const Algorithm plain_map, transposing_map, team_reduction, matrix_vector;
extern const Algorithm fma_matmul, mma_matmul, streaming_matmul;
extern const Algorithm tiled_attention, decoding_attention, attention_gradient;
/// The result already holds the elements that the update starts from.
extern const Algorithm serial_update;
extern const Algorithm team_recurrence, bitonic_sort, tree_ensemble;

}  // namespace weft::codegen::gpu
