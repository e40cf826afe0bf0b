#pragma once

// What attention and its gradient share when they go by tiles of scores.

#include "gpu/schedules/attention/products.h"

namespace weft::codegen::gpu {

class Tiles : public AttentionHead {
 public:
  Tiles(const AttentionHead& head, AttentionOperands operands, AttentionTiling tiling, bool owns_keys);

 protected:
  /// For sums of the streamed rows at a position.
  Fragment sums_for(llvm::StringRef name, int position) const;
  /// Visits the thread's vectors of a chunk that lie within the resident rows and `columns`.
  void for_results(
      const Fragment& sums, const Index& chunk, int64_t columns,
      llvm::function_ref<void(const Index& i, Number sums, const Index& row, const Index& column)> body)
      const;

  /// The keys that a query sees, as an i32; none if it is past the last.
  Number seen_by(const Index& query) const;
  /// Gives that for each of the thread's queries to `limits`, and returns the least.
  Number find_limits(const Buffer& limits) const;
  /// The most that one of the block's queries sees.
  Number most_seen(Block& team) const;
  /// The element of a mask, a bias or `keep`, or any if there is no such score.
  Number per_score(mlir::Value operand, const Index& query, const Index& key) const;

  const AttentionOperands operands_;
  const AttentionTiling tiling_;
  const Block whole_;
  Block block_;            ///< the threads that multiply
  const Index first_row_;  ///< that the block owns
  const Fragment scores_;
  std::unique_ptr<Products> products_;
};

}  // namespace weft::codegen::gpu
