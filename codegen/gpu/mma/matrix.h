#pragma once

#include "gpu/block.h"
#include "weft/ir/narrow.h"

namespace weft::codegen::gpu {

/// A value of the kernel as a matrix whose columns are, if any are, neighbours in memory. Its elements must
/// all be numbers of the type of the tiles that it is cut into.
struct Matrix {
  mlir::Value value;
  int64_t rows, columns;
  std::function<Index(const Index& row, const Index& column)> position;
};

/// What a value of f16 or bf16 is the rounding of, or else the value. One instruction rounds and packs two
/// elements of that.
inline mlir::Value unrounded(mlir::Value value) {
  auto rounding = value.getDefiningOp<ir::CastOp>();
  return rounding && ir::is_half(ir::dtype_of(value)) && ir::dtype_of(rounding.getInput()) == f32
             ? rounding.getInput()
             : value;
}

/// The first row and column of a tile. The column is that of a panel.
struct Corner {
  Index row, column;
};

}  // namespace weft::codegen::gpu
