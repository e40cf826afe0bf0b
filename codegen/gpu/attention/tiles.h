#pragma once

// A block of attention owns a tile's rows, which are queries or keys, and goes through the others a tile at a
// time. It computes a tile of scores in registers, turns them into weights in shared memory, and multiplies
// those with rows of the others. Rows too wide for the registers are done in chunks, each from the start.

#include "emit/head.h"
#include "gpu/product.h"

namespace weft::codegen::gpu {

struct AttentionTiling {
  /// For so many rows of its own and of the others, and results of this width.
  AttentionTiling(const AttentionHead& head, int64_t owned, int64_t others, int64_t width);

  Tiling scores, sums;
  int slab;
};

class Tiles : public AttentionHead {
 public:
  Tiles(const AttentionHead& head, const AttentionTiling& tiling, int64_t blocks_per_head);

 protected:
  /// Sets a tile to the dot products of the rows of `owned` from `first_row` on with those of `others` from
  /// `first_other` on.
  void dots(const Fragment& tile, mlir::Value owned, const Index& first_row, mlir::Value others,
            const Index& first_other) const;
  /// Adds to the sums `weights` times a chunk of the rows of `others`, which count as zeros from `limit` on.
  void add_weighted(const Fragment& sums, const Fragment& weights, mlir::Value others,
                    const Index& first_other, const Index& chunk, Number limit = {}) const;
  /// Visits the thread's vectors of a chunk that lie within `rows` and `columns`.
  void for_results(
      const Fragment& sums, const Index& first_row, int64_t rows, const Index& chunk, int64_t columns,
      llvm::function_ref<void(const Index& i, Number sums, const Index& row, const Index& column)> body)
      const;

  /// The keys that a query sees, as an i32; none if it is past the last.
  Number seen_by(const Index& query) const;
  /// The most that one of a tile's queries sees.
  Number seen_by_tile(const Index& first_query);
  /// The element of a mask, a bias or `keep`, or any if there is no such score.
  Number per_score(mlir::Value operand, const Index& query, const Index& key) const;

  const AttentionTiling tiling_;
  Block block_;
  const Index place_;  ///< of the block in its head
  const Fragment scores_;

 private:
  const Multiplier multiplier_;
  const Panel weights_;
};

}  // namespace weft::codegen::gpu
