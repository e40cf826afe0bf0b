#pragma once

#include "emit/attention_head.h"

namespace weft::codegen::cpu {

/// A matrix in the scratch. Like an index, a view of one is free.
struct Matrix {
  Buffer buffer;
  int64_t row_pitch = 0, column_pitch = 1;
  Index offset;

  Index at(const Index& row, const Index& column) const {
    return offset + row * row_pitch + column * column_pitch;
  }
  /// The part from this row on.
  Matrix from(const Index& row) const { return {buffer, row_pitch, column_pitch, at(row, 0)}; }
  Matrix transposed() const { return {buffer, column_pitch, row_pitch, offset}; }
};

/// A head with matrices in the scratch.
class Head : public AttentionHead {
 public:
  using AttentionHead::AttentionHead;

  /// A matrix whose rows are whole vectors.
  Matrix allocate(int64_t rows, int64_t columns) const;
  Number load(const Matrix& matrix, const Index& row, const Index& column, int count) const;
  void store(const Matrix& matrix, const Index& row, const Index& column, int count, Number value) const;

  /// Runs the kernel's epilogue on a row of the output, which is `row` of `sums` over `total`.
  void finish_row(const Index& query, const Matrix& sums, const Index& row, Number maximum,
                  Number total) const;

  const int lanes = kernel.target().lanes(dtype);
};

}  // namespace weft::codegen::cpu
