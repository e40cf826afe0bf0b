#pragma once

// Tiles of a factor in shared memory, as tensor cores read them.

#include "gpu/block.h"

namespace weft::codegen::gpu {

/// A value of the kernel as a matrix whose columns are, if any are, neighbours in memory. Its elements must
/// all be numbers of the tile's type.
struct Matrix {
  mlir::Value value;
  int64_t rows, columns;
  std::function<Index(const Index& row, const Index& column)> position;
};

/// The first row and column of a tile. The column is that of a panel.
struct Corner {
  Index row, column;
};

/// Room for one tile in each of several stages. A tile is *panels*, whose rows have 128 bytes.
/// The eight vectors of a row are swizzled: that at `v` lies at `v ^ row % 8`, so that a column of eight rows
/// is in all banks. What lies outside the matrix is zeros.
class SharedTile {
 public:
  SharedTile(const Block& block, llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns,
             int stages);

  const Buffer& buffer() const { return buffer_; }
  /// Of the vector from a column on.
  Index place_of(const Index& stage, const Index& row, const Index& column) const;
  /// For all threads: by cp.async where memory holds the vectors as they are, and else through registers.
  void load(const Index& stage, const Corner& corner) const;

  const int lanes, panel;  ///< the columns of a vector, and of a panel

 private:
  void for_vectors(llvm::function_ref<void(const Index& row, const Index& column)> body) const;

  Number bits_at(const Index& position, int count) const;

  const Block& block_;
  KernelBuilder& kernel_;
  Matrix matrix_;
  DType dtype_;
  int rows_, columns_;
  Buffer buffer_;
};

}  // namespace weft::codegen::gpu
