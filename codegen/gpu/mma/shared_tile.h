#pragma once

// Tiles of a factor in shared memory, as tensor cores read them.

#include "gpu/block.h"
#include "gpu/mma/hopper.h"

namespace weft::codegen::gpu {

/// A value of the kernel as a matrix whose columns are, if any are, neighbours in memory. Its elements must
/// all be numbers of the tile's type.
struct Matrix {
  mlir::Value value;
  int64_t rows, columns;
  std::function<Index(const Index& row, const Index& column)> position;
};

/// The first row and column of a tile. The column is a multiple of 64.
struct Corner {
  Index row, column;
};

/// Room for one tile in each of several stages. A tile is *panels* of 64 columns, whose rows have 128 bytes.
/// The eight vectors of a row are swizzled: that at `v` lies at `v ^ row % 8`, so that a column of eight rows
/// is in all banks. What lies outside the matrix is zeros.
class SharedTile {
 public:
  static constexpr int panel = 64, lanes = 8;
  /// Of every tile, in the scratch.
  static constexpr int alignment = 1024;

  /// With `may_use_tma`, it adds a tensor map to the block's grid if one can describe the matrix.
  SharedTile(Block& block, llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns,
             int stages, bool may_use_tma);

  const Buffer& buffer() const { return buffer_; }
  int rows() const { return rows_; }
  int bytes() const { return rows_ * columns_ * 2; }
  bool has_tensor_map() const { return map_.has_value(); }

  /// Of the vector from a column on.
  Index place_of(const Index& stage, const Index& row, const Index& column) const;
  /// For wgmma, from a row that is a multiple of 8 and a column that is one of 16.
  SharedFactor factor(const Index& stage, const Index& row, const Index& column, bool is_transposed) const;

  /// For one thread, and only with a tensor map.
  void load_by_tma(const Index& stage, const Corner& corner, const Place& barrier) const;
  /// For all threads: by cp.async where memory holds the vectors as they are, and else through registers.
  /// Rows from the i32 `limit` on, if that is a number, are zeros too.
  void load_by_threads(const Index& stage, const Corner& corner, Number limit) const;
  /// For all threads: the zeros of a limit, in a tile that has arrived.
  void clear_from(const Index& stage, const Corner& corner, Number limit) const;
  /// For all threads: asks for the tile in the level 2 cache.
  void prefetch(const Corner& corner) const;

 private:
  struct Map {
    size_t number;
    Index matrix;  ///< the third coordinate
  };

  std::optional<Map> add_tensor_map() const;
  Index row_of(const Index& stage, const Index& row, const Index& column) const;
  void for_vectors(llvm::function_ref<void(const Index& row, const Index& column)> body) const;
  /// The bits of one or eight elements.
  Number bits_at(const Index& position, int count) const;

  Block& block_;
  KernelBuilder& kernel_;
  Matrix matrix_;
  DType dtype_;
  int rows_, columns_;
  Buffer buffer_;
  std::optional<Map> map_;
};

}  // namespace weft::codegen::gpu
