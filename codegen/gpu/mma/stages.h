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

  /// `most_steps` is how many there may be. Tiles for wgmma may come by TMA.
  Stages(Block& block, int stages, int64_t most_steps, bool is_for_wgmma);

  /// What the ring takes beside its tiles.
  static constexpr int own_bytes = SharedTile::alignment;

  const SharedTile& add(llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns);
  Index stage_of(Number step) const;
  bool uses_tma() const;

  /// Asks for the first steps of so many. Rows from the i32 `limit` on, if that is a number, are zeros.
  void start(Number steps, Corners corners, Number limit = {});
  /// Until the step's tiles are there for all threads. Unless all come by TMA, it ends with a barrier.
  void await(Number step) const;
  /// Asks for a later step in the stage of the one before this, which no thread may be reading any more.
  void refill(Number step) const;
  /// Whether any stage is used twice.
  bool is_refilled() const { return ahead_ < most_steps_; }

 private:
  void request(Number step) const;
  bool uses_threads() const;

  Block& block_;
  KernelBuilder& kernel_;
  int64_t most_steps_;
  int count_, ahead_;
  bool is_for_wgmma_;
  Buffer barriers_;
  std::deque<SharedTile> tiles_;
  Number steps_, limit_;
  Corners corners_;
};

}  // namespace weft::codegen::gpu
