#pragma once

#include "emit/schedule.h"

namespace weft::codegen::gpu {

struct MatmulShape {
  int64_t batches, rows, columns, depth;
};

/// A step of the depth is 128 bytes.
inline int step_depth_for(DType factors) { return 128 / static_cast<int>(size_of(factors)); }

/// For each thread of a persistent block's roles.
struct MatmulRegisters {
  int producer, consumer, finisher;
};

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
  /// Whether wgmma multiplies, with each warp taking whole rows.
  bool by_warpgroups = false;
  /// The warpgroups that apply the epilogue. With any, the block is persistent and has a producer too.
  int finishers = 0;

  int threads() const { return 32 * warps_down * warps_across + (finishers > 0 ? 128 * (finishers + 1) : 0); }
  /// Of the sums on their way to the epilogue. The padding puts eight rows in different banks.
  int pitch() const { return columns + 8; }
  int64_t tiles(const MatmulShape& shape) const {
    return shape.batches * llvm::divideCeilSigned(shape.rows, rows) *
           llvm::divideCeilSigned(shape.columns, columns);
  }
  MatmulRegisters registers(bool is_filled_by_threads) const;
};

/// What a tiling depends on.
struct MatmulProblem {
  MatmulShape shape;
  const ir::MmaShape* instruction;
  std::array<bool, 2> is_transposed{}, comes_by_tma{}, is_decoded{};  ///< for the left factor and the right
  int epilogue_ops = 0;

  int staged_bytes = 4;  ///< of a sum in shared memory
};

/// Those that fit the target and may be the fastest, with the one that should be first.
std::vector<MatmulTiling> matmul_tilings(const MatmulProblem& problem, const Target& target);

}  // namespace weft::codegen::gpu
