#pragma once

// How a block of a matmul cuts its factors into tiles.

#include "gpu/mma/factors.h"
#include "gpu/mma/wgmma.h"

namespace weft::codegen::gpu {

/// Where a block's tile of the result lies. Blocks that run together take a band of up to 16 rows of tiles,
/// so that the cache holds the parts of both factors that they read.
struct ResultTile {
  ResultTile(const Block& block, const MatmulShape& shape, const MatmulTiling& t) {
    const int64_t down = llvm::divideCeil(shape.rows, t.rows),
                  across = llvm::divideCeil(shape.columns, t.columns);
    int64_t band = across > 8 ? 16 : 1;
    while (down % band != 0) --band;
    batch = block.number / (down * across);
    first_row = (block.number / (band * across) % (down / band) * band + block.number % band) * t.rows;
    first_column = block.number / band % across * t.columns;
  }

  Index batch, first_row, first_column;
};

/// The tiles of one factor, one for each step of the depth.
class FactorTiles {
 public:
  FactorTiles(const Side& side, const ResultTile& result, const MatmulTiling& t,
              const ir::MmaShape& instruction)
      : is_transposed(side.is_right ? t.is_right_transposed : t.is_left_transposed),
        name(side.is_right ? "right" : "left"),
        matrix(side.matrix(result.batch, is_transposed)),
        dtype(side.dtype_for(instruction)),
        first_(side.is_right ? result.first_column : result.first_row),
        size_(side.is_right ? t.columns : t.rows) {}

  int rows() const { return is_transposed ? step_depth_for(dtype) : size_; }
  int columns() const { return is_transposed ? size_ : step_depth_for(dtype); }
  Corner corner(const Index& step) const { return oriented(first_, step * step_depth_for(dtype)); }
  /// The place of an element by the depth and by the other axis.
  Corner oriented(const Index& x, const Index& k) const {
    return is_transposed ? Corner{k, x} : Corner{x, k};
  }

  /// For an instruction of a warpgroup.
  TileFactor from(const SharedTile& tile, const Index& stage, const Index& x, const Index& k) const {
    const auto [row, column] = oriented(x, k);
    return {tile, stage, row, column, is_transposed};
  }

  const bool is_transposed;
  const char* const name;
  const Matrix matrix;
  const DType dtype;

 private:
  Index first_;
  int size_;
};

}  // namespace weft::codegen::gpu
