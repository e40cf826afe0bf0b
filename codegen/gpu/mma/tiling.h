#pragma once

#include "weft/codegen/target.h"

namespace weft::codegen::gpu {

/// A matmul of f16 or bf16.
struct MatmulShape {
  int64_t batches, rows, columns, depth;
  /// Whether the product's rows, or its columns, are neighbours in that factor's memory, and not the depth.
  bool is_left_transposed, is_right_transposed;
  int epilogue_ops;
};

/// How one block computes its tile of the result. Each step is 64 deep.
struct MatmulTiling {
  int rows, columns;
  int warps_down, warps_across;
  int stages;
  int resident_blocks;  ///< that share a multiprocessor

  int threads() const { return 32 * warps_down * warps_across; }
  /// Of the sums on their way to the epilogue. The padding puts eight rows in different banks.
  int pitch() const { return columns + 8; }
};

/// The tiling that should take least time, unless none fits the target.
std::optional<MatmulTiling> choose_matmul_tiling(const MatmulShape& shape, const Target& target);

}  // namespace weft::codegen::gpu
