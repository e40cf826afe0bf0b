#pragma once

// Tiles of a factor in shared memory, as tensor cores read them.

#include "gpu/mma/tma.h"

namespace weft::codegen::gpu {

/// In bytes: the eight rows that are swizzled together.
inline constexpr int tile_alignment = 1024;

/// Room for one tile in each of several stages. A tile is *panels*, whose rows have 128 bytes.
/// The eight vectors of a row are swizzled: that at `v` lies at `v ^ row % 8`, so that a column of eight rows
/// is in all banks. What lies outside the matrix is zeros.
class SharedTile {
 public:
  SharedTile(const Block& block, llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns,
             int stages);

  const Buffer& buffer() const { return buffer_; }
  DType dtype() const { return dtype_; }
  int rows() const { return rows_; }
  int bytes() const { return rows_ * columns_ / lanes * 16; }
  int panel_bytes() const { return rows_ * 128; }
  /// Of the vector from a column on.
  Index place_of(const Index& stage, const Index& row, const Index& column) const;
  /// The same for a row that is a multiple of 8.
  Index corner_of(const Index& stage, const Index& row, const Index& column) const;
  /// For all threads: by cp.async where memory holds the vectors as they are, and else through registers.
  /// With an i32 for a `limit`, the rows from there on are zeros too.
  void load(const Index& stage, const Corner& corner, Number limit = {}) const;
  /// The same in a loop, which is slower but takes few registers.
  void load_frugally(const Index& stage, const Corner& corner, Number limit) const;

  /// From here on, if the matrix is decoded from bytes, `load` only copies those by cp.async, each thread's
  /// into the place of its vector.
  void try_late_decoding();
  /// For all threads, once their copies have arrived: turns such bytes into the vectors.
  void decode(const Index& stage, const Corner& corner, Number limit) const;

  /// Makes `has_tensor_map` true, if the matrix lies in memory as that needs.
  void try_tensor_map();
  bool has_tensor_map() const { return map_.has_value(); }
  /// For one thread, by the tensor map.
  void load_boxes(const Index& stage, const Corner& corner, const Place& mbarrier) const;
  /// For all threads: makes zeros of the rows from `first`, an i32, on.
  void clear_rows(const Index& stage, Number first) const;

  const int lanes, panel;  ///< the columns of a vector, and of a panel

 private:
  void for_vectors(bool unrolls, llvm::function_ref<void(const Index& row, const Index& column)> body) const;
  /// One of a tile's vectors, if the rows are whole ones.
  struct Vector {
    Index from, to;
    Number is_inside;
  };
  Vector vector_at(const Index& stage, const Corner& corner, const Corner& in_tile, Number limit) const;
  Number has_row(const Index& row, Number limit) const;
  /// The 8 bytes of the codes that a vector is decoded from, if it has any.
  std::optional<ir::Access> codes_of(const Index& from) const;
  void store_rounded(Elements& elements, const Vector& vector) const;
  void load_vector(const Index& stage, const Corner& corner, const Corner& in_tile, Number limit) const;

  Number bits_at(const Index& position, int count) const;

  const Block& block_;
  KernelBuilder& kernel_;
  Matrix matrix_;
  DType dtype_;
  int rows_, columns_;
  Buffer buffer_;
  Buffer words_,
      vector_;  // for halves that are computed: the buffer in pairs, and registers for a vector of those
                // For late decoding: the operand that has the codes, and the buffer as bytes.
  mlir::Value codes_;
  Buffer bytes_;
  std::optional<TmaMatrix> map_;
};

}  // namespace weft::codegen::gpu
