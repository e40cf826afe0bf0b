#pragma once

#include "gpu/block.h"

namespace weft::codegen::gpu {

/// A value of the kernel as a matrix whose columns are, if any are, neighbours in memory. Its elements must
/// all be numbers of the type of the tiles that it is cut into.
struct Matrix {
  mlir::Value value;
  int64_t rows, columns;
  std::function<Index(const Index& row, const Index& column)> position;
};

/// The first row and column of a tile. The column is that of a panel.
struct Corner {
  Index row, column;
};

}  // namespace weft::codegen::gpu
