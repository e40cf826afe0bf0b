#pragma once

// A matmul's loops change their operands' addresses in ways that the processor cannot foresee, and copies and
// epilogues have no arithmetic to hide a miss behind. So the micro-kernel stops after each cache line's worth
// of the depth, a *chunk*, and asks for a few of the lines that come next.

#include "cpu/tiling.h"
#include "emit/kernel_view.h"

namespace weft::codegen::cpu {

/// Where the loops of a matmul stand.
struct Cursor {
  Index batch;
  Number first_strip, end_strip, first_tile, end_tile, first_k, end_k;
  Number group_start;  ///< the first of the strips that have been copied
};

class LookAhead {
 public:
  LookAhead(const KernelView& view, KernelBuilder& kernel, const Tiling& tiling, const Cursor& cursor);

  /// The steps of the depth between two calls of `operands`, or 0 if they are not worth it.
  int chunk() const { return chunk_; }
  /// For the chunk from `k` on: the same of the next strips of the left operand, and of the next slab or
  /// block of the right.
  void operands(Number strip, Number tile, Number k) const;
  /// What the epilogue will read and write for a tile. It is called before the tile without a `k`, and then
  /// with the first of each chunk. Where there are enough chunks, each asks for one row.
  void epilogue(const Index& strip, int rows, const Index& tile, int columns, Number k = {}) const;

 private:
  bool has_next_right() const;
  void left(Number strip, Number k) const;
  void right(Number strip, Number tile, Number k) const;

  const KernelView& view_;
  KernelBuilder& kernel_;
  const Tiling& t_;
  const Cursor& at_;
  mlir::Value lhs_, rhs_, product_;
  int line_, chunk_;
};

}  // namespace weft::codegen::cpu
