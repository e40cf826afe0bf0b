#include "cpu/attention/operands.h"

#include "cpu/sweep.h"
#include "math/functions.h"

namespace weft::codegen::cpu {

using namespace ir;

Matrix Head::allocate(int64_t rows, int64_t columns) const {
  const int64_t pitch = llvm::alignTo(columns, lanes);
  return {kernel.allocate(dtype, rows * pitch), pitch};
}

Number Head::load(const Matrix& matrix, const Index& row, const Index& column, int count) const {
  return kernel.load(matrix.buffer, matrix.at(row, column + Index::lane(count)), count);
}

void Head::store(const Matrix& matrix, const Index& row, const Index& column, int count, Number value) const {
  kernel.store(matrix.buffer, matrix.at(row, column + Index::lane(count)), count, value);
}

// What a row has one of is stored last, since it may overwrite what the rest reads.
void Head::finish_row(const Index& query, const Matrix& sums, const Index& row, Number maximum,
                      Number total) const {
  auto forward = llvm::cast<AttentionOp>(op);
  total = safe_total(total);
  const Number scale = 1 / total, log_total = math::log(total);
  const auto emit = [&](const Index& column, int count, bool is_per_row) {
    Elements elements(kernel, count);
    elements.provide(forward.getOutput(), load(sums, row, column, count) * scale);
    elements.provide(forward.getMaximum(), safe_maximum(maximum));
    elements.provide(forward.getLogTotal(), log_total);
    view.emit_outputs(kernel, elements, number * queries + query, column + Index::lane(count), count,
                      [&](mlir::Value value) { return view.is_per_row(value) == is_per_row; });
  };
  for_all_pieces(kernel, width, lanes, [&](const Index& column, int count) { emit(column, count, false); });
  emit(0, 1, true);
}

}  // namespace weft::codegen::cpu
