#pragma once

// What the two ways of multiplying attention by wgmma share. Each warpgroup has 64 of the block's own rows.
// Those lie in shared memory like the streamed ones. Registers would be no faster, and the ptxas of CUDA 13.0
// overwrites a left factor that stays in them from turn to turn of a loop.

#include <deque>

#include "gpu/mma/wgmma.h"
#include "gpu/schedules/attention/fragments.h"

namespace weft::codegen::gpu {

/// The columns of a matrix's tiles: whole panels, and enough for all chunks if it is summed.
int tile_columns(const AttentionOperands& operands, const Tiling& sums, int position, bool is_streamed);

/// One head's, or with a variable for its number any head's.
Matrix matrix_of(const AttentionSizes& head, mlir::Value matrix);

/// For each thread of a persistent block.
struct AttentionRegisters {
  AttentionRegisters(const AttentionOperands& operands, const AttentionTiling& tiling);

  int needed;  ///< by a consumer, at the least
  int consumer, producer;
};

class WarpgroupProducts : public FragmentProducts {
 public:
  explicit WarpgroupProducts(const BlockContext& context);

 protected:
  /// Each starts a batch of products.
  void start_dots(const Fragment& tile, int position, const Index& resident_stage, const Index& stage) const;
  void start_sums(const Buffer& sums, const Buffer& pairs, int position, const Index& stage,
                  const Index& chunk) const;

  llvm::SmallVector<const SharedTile*, 2> streamed_;
  std::deque<SharedTile> resident_;

 private:
  const Index own_first_row_;  // of the warpgroup, within the block
};

}  // namespace weft::codegen::gpu
