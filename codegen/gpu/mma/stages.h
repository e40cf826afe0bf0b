#pragma once

// A ring of stages in shared memory. While a block multiplies the tiles of one step, those of the next steps
// are on their way. Steps count from 0, as i32.

#include <deque>

#include "gpu/mma/shared_tile.h"

namespace weft::codegen::gpu {

class Stages {
 public:
  /// The corner of each tile at a step.
  using Corners = std::function<llvm::SmallVector<Corner, 2>(Number step)>;

  /// For up to so many steps. Tiles `for_wgmma` come by tensor maps where they can.
  Stages(const Block& block, int stages, int64_t steps, bool for_wgmma);

  const SharedTile& add(llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns);
  Index stage_of(Number step) const;
  /// Whether some tile is brought by all threads, and not by a tensor map.
  bool is_filled_by_threads() const {
    return !llvm::all_of(tiles_, std::mem_fn(&SharedTile::has_tensor_map));
  }

  /// Asks for the first steps. There may be an i32 for their number, and one from which on rows are zeros.
  void start(Corners corners, Number steps = {}, Number limit = {});
  /// Waits for a step's tiles. A barrier must follow if threads fill them, or if there is a limit.
  void await(Number step) const;
  /// Asks for a later step in the stage of the one before this, which nobody may read any more.
  void refill(Number step) const;

 private:
  void request(Number step) const;
  int boxed_bytes() const;

  const Block& block_;
  KernelBuilder& kernel_;
  int64_t most_steps_;
  int count_, ahead_;
  std::optional<Mbarriers> arrivals_;
  std::deque<SharedTile> tiles_;
  Corners corners_;
  Number steps_, limit_;
};

}  // namespace weft::codegen::gpu
