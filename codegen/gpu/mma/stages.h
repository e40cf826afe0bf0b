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

  Stages(const Block& block, int stages, int64_t steps);

  const SharedTile& add(llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns);
  Index stage_of(Number step) const;

  /// Asks for the first steps.
  void start(Corners corners);
  /// Waits until the step's tiles are there for all threads, and asks for a later step in the stage of the
  /// one before it.
  void advance_to(Number step) const;

 private:
  void request(Number step) const;

  const Block& block_;
  KernelBuilder& kernel_;
  int64_t steps_;
  int count_, ahead_;
  std::deque<SharedTile> tiles_;
  Corners corners_;
};

}  // namespace weft::codegen::gpu
