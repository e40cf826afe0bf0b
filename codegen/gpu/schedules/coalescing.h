#pragma once

// Neighbouring threads should read neighbouring addresses, and each as many at once as it can.

#include <bit>

#include "gpu/block.h"

namespace weft::codegen::gpu {

/// Elements that a kernel needs at each point of a rectangle.
struct Plane {
  int64_t rows, columns;
  std::function<std::vector<ir::Access>(const Index& row, const Index& column)> at;

  Plane transposed() const;
  /// Whether the next column is nearer in memory than the next row.
  bool is_by_rows() const;
  /// How many columns a thread should load at once: a number that divides them, and up to `most`.
  int lanes(int most) const;
  /// The elements in 16 bytes of the largest tensor that it reads, or of `otherwise` if it reads none.
  int lanes_in_memory(DType otherwise) const;
};

/// The lanes in 16 bytes of the widest floats that a kernel streams: from 2 for f64 to 8 for f16 and bf16.
int most_lanes(const KernelView& view);

/// Whether one of its operands may have two codes in each byte.
inline bool has_four_bit_codes(const KernelView& view) {
  return llvm::any_of(view.op->getOperands(), [](mlir::Value x) { return ir::dtype_of(x) == u8; });
}

inline int64_t power_of_two(int64_t at_least) { return std::bit_ceil<uint64_t>(at_least); }

/// How threads share rows: in teams that each take one.
struct RowLayout {
  RowLayout(bool is_along, int64_t rows, int team, int threads)
      : teams{team, is_along ? 1 : threads / team}, grid(Grid::covering(rows * team, threads)) {}

  /// Past the last for some threads.
  Index row(const Block& block) const {
    return block.number * (grid.threads / teams.size) + teams.team(block.thread);
  }

  Teams teams;
  Grid grid;
};

}  // namespace weft::codegen::gpu
