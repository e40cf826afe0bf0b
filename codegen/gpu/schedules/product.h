#pragma once

// The product of two matrices by one block, for matmul, convolution and attention. Each thread has a fragment
// of the sums in registers. The factors pass through shared memory a slab of the depth at a time, and the
// next slab is loaded while this one is multiplied.

#include "emit/schedule.h"
#include "gpu/block.h"

namespace weft::codegen::gpu {

/// A block's threads as a rectangle, and how much of a tile each has.
struct Tiling {
  void members(ScheduleFields& field) {
    field("threads_down", threads_down);
    field("threads_across", threads_across);
    field("rows_each", rows_each);
    field("columns_each", columns_each);
  }

  int threads_down, threads_across;
  int rows_each, columns_each;
  /// Whether a thread has the elements that wgmma gives it: two rows 8 apart, and two of every 8 columns.
  bool is_by_pairs = false;

  int threads() const { return threads_down * threads_across; }
  int rows() const { return threads_down * rows_each; }
  int columns() const { return threads_across * columns_each; }
  /// The threads that have the same rows.
  Teams row_teams() const { return {threads_across, 1}; }
};

/// A thread's part of a tile. Its columns come in vectors, which alternate with those of its neighbours.
class Fragment {
 public:
  Fragment(const Block& block, llvm::StringRef name, DType dtype, const Tiling& tiling, int lanes = 1);

  /// The row in the tile of the thread's row `i`.
  Index row(const Index& i) const;
  /// The number in the tile of its vector `j`.
  Index vector(const Index& j) const;
  int vectors() const { return tiling.columns_each / lanes; }

  Number get(const Index& i, const Index& j) const;
  void set(const Index& i, const Index& j, Number value) const;
  void for_each(llvm::function_ref<void(const Index& i, const Index& j)> body) const;
  void clear() const;

  const Block& block;
  const Tiling tiling;
  /// Of a vector, and of the rows that lie together.
  const int lanes, row_lanes;
  const Buffer sums;
};

/// A matrix in shared memory, with a row for each step along the depth.
struct Panel {
  /// The padding keeps rows aligned, and a column out of one bank.
  static int64_t pitch_for(int64_t extent) { return llvm::alignTo(extent, 4) + 4; }
  Panel(const Block& block, llvm::StringRef name, DType dtype, int64_t depth, int64_t extent)
      : buffer(block.shared(name, dtype, depth * pitch_for(extent))), pitch(pitch_for(extent)) {}

  Buffer buffer;
  int64_t pitch;
};

/// A value of the kernel as a factor. Its `extent` is the rows of the product or its columns.
struct Factor {
  mlir::Value value;
  int64_t depth, extent;
  std::function<Index(const Index& k, const Index& x)> position;
  Index first_x;  ///< of the tile, a multiple of its size
  Index first_k;  ///< a multiple of the slab
  /// An i32 from which on the depth counts as zeros, if that is before its end.
  Number limit;
};

class Multiplier {
 public:
  /// For tiles of up to this size.
  Multiplier(const Block& block, DType dtype, int slab, int rows, int columns);
  static int64_t shared_bytes(DType dtype, int slab, int rows, int columns);

  /// Adds the product over `depth` to the sums, or over only so many `slabs` of it.
  void add(const Fragment& sums, const Factor& left, const Factor& right, int64_t depth,
           Number slabs = {}) const;
  /// The same with a left factor that the threads have just written.
  void add(const Fragment& sums, const Panel& left, const Factor& right, int64_t depth) const;

 private:
  class Feed;
  void run(const Fragment& sums, llvm::ArrayRef<Feed> feeds, const Panel* whole_left, int64_t depth,
           Number slabs = {}) const;
  void multiply(const Fragment& sums, const Panel& left, const Index& first_left_row) const;

  const Block& block_;
  int slab_;
  Panel left_, right_;
};

}  // namespace weft::codegen::gpu
