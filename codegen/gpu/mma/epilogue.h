#pragma once

// A matmul's sums pass through shared memory, so that the ops after it read and write whole vectors along the
// rows.

#include "gpu/mma/factor_tiles.h"

namespace weft::codegen::gpu {

/// What passes: the product, or its rounding to f16 or bf16 if nothing else uses it.
mlir::Value staged_value(const KernelView& view);
/// The instructions for each element, roughly.
int epilogue_ops(const KernelView& view);

class Epilogue {
 public:
  /// For the threads of `block`. The sums may take the `place` of shared memory that is no longer needed by
  /// then.
  Epilogue(const KernelView& view, const Block& block, const MatmulShape& shape, const MatmulTiling& t,
           const ResultTile& tile, const Buffer* place);

  /// For the threads of `owners`, in whose warps each thread has one of every 8 rows and two of every 8
  /// columns.
  void put(const Block& owners, const Buffer& sums, const Corner& of_warp, int rows) const;
  /// Asks for what `finish` will read to come into the cache.
  void prefetch() const;
  void finish() const;

 private:
  /// One of a thread's vectors of the tile.
  struct Vector {
    Index in_tile;
    Index position;  ///< of its first element in the result, or of another's unless it is inside
    Number is_inside;
  };

  int vectors_each() const { return t_.rows * t_.columns / lanes_ / block_.grid.threads; }
  Vector vector_at(const Index& turn) const;
  std::vector<ir::Access> outputs_at(const Index& position) const;

  const KernelView& view_;
  const Block& block_;
  KernelBuilder& kernel_;
  const MatmulShape shape_;
  const MatmulTiling& t_;
  const ResultTile& tile_;
  const int lanes_;
  const mlir::Value staged_;
  Buffer product_, pairs_;  // the second is the first as words, if it holds halves
};

}  // namespace weft::codegen::gpu
