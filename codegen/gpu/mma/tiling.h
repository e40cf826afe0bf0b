#pragma once

#include "emit/schedule.h"

namespace weft::codegen::gpu {

struct MatmulShape {
  int64_t batches, rows, columns, depth;
};

/// A step of the depth is 128 bytes.
inline int step_depth_for(DType factors) { return 128 / static_cast<int>(size_of(factors)); }

/// How one block computes its tile of the result.
struct MatmulTiling {
  void members(ScheduleFields& field);

  int rows, columns;
  int warps_down, warps_across;
  int stages;
  int resident_blocks;  ///< that share a multiprocessor
  std::string instruction;
  /// Whether the product's rows, or its columns, are neighbours in that factor's memory, and not the depth.
  bool is_left_transposed, is_right_transposed;
  /// Whether wgmma multiplies, with each warp taking 16 whole rows.
  bool by_warpgroups = false;

  int threads() const { return 32 * warps_down * warps_across; }
  /// Of the sums on their way to the epilogue. The padding puts eight rows in different banks.
  int pitch() const { return columns + 8; }
};

/// The tiling that should take least time, unless none fits the target.
std::optional<MatmulTiling> choose_matmul_tiling(const MatmulShape& shape, const ir::MmaShape& instruction,
                                                 std::array<bool, 2> is_transposed, int epilogue_ops,
                                                 const Target& target);

}  // namespace weft::codegen::gpu
