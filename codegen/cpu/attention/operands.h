#pragma once

#include "emit/kernel_view.h"
#include "weft/ir/attention.h"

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

/// What all schedules of attention start from: its sizes, and the elements of one head.
class Head {
 public:
  Head(const KernelView& view, KernelBuilder& kernel);

  /// A matrix whose rows are whole vectors.
  Matrix allocate(int64_t rows, int64_t columns) const;
  Number load(const Matrix& matrix, const Index& row, const Index& column, int count) const;
  void store(const Matrix& matrix, const Index& row, const Index& column, int count, Number value) const;
  Number constant(double value) const { return kernel.constant(dtype, value); }

  /// The position of an element of this head's matrix in an operand or a result.
  Index position(mlir::Value value, const Index& row, const Index& column) const;
  /// `count` elements along a row of an operand.
  Number element(mlir::Value operand, const Index& row, const Index& column, int count) const;
  /// The number of keys that a query sees.
  Number limit(const Index& query) const;

  /// Whether an operand with an element for each score does anything.
  bool matters(mlir::Value operand) const;
  /// Scores with their mask and bias, of which `read` gives the elements that go with them.
  Number biased(Number products, llvm::function_ref<Number(mlir::Value)> read) const;
  /// What each score is taken from: the largest, or 0 if there is none above minus infinity.
  Number safe_maximum(Number maximum) const;
  /// What each weight is divided by.
  Number safe_total(Number total) const;

  /// Runs the kernel's epilogue on a row of the output, which is `row` of `sums` over `total`.
  void finish_row(const Index& query, const Matrix& sums, const Index& row, Number maximum,
                  Number total) const;

  const KernelView& view;
  KernelBuilder& kernel;
  mlir::Operation* const op;
  const ir::Attention operands;
  const DType dtype;
  const int lanes;
  int64_t heads, queries, keys, depth, width;
  /// Which head it is.
  Index number;
};

/// For a few queries, as in decoding. Returns the number of tasks, as `schedule_attention` does.
int64_t schedule_decoding(Head head);

}  // namespace weft::codegen::cpu
