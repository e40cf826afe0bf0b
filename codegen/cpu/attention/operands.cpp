#include "cpu/attention/operands.h"

#include <limits>

#include "cpu/sweep.h"
#include "emit/conversion.h"
#include "math/functions.h"

namespace weft::codegen::cpu {

using namespace ir;

Head::Head(const KernelView& view, KernelBuilder& kernel)
    : view(view),
      kernel(kernel),
      op(view.dominant.front()),
      operands(Attention::of(op)),
      dtype(dtype_of(operands.query)),
      lanes(kernel.target().lanes(dtype)),
      heads(element_count(shape_of(operands.query).drop_back(2))),
      queries(shape_of(operands.query).end()[-2]),
      keys(shape_of(operands.key).end()[-2]),
      depth(shape_of(operands.key).back()),
      width(shape_of(operands.value).back()) {}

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

Index Head::position(mlir::Value value, const Index& row, const Index& column) const {
  const Extents shape = shape_of(value).take_back(2);
  return (number * shape[0] + row) * shape[1] + column;
}

Number Head::element(mlir::Value operand, const Index& row, const Index& column, int count) const {
  return Elements(kernel, count).get(operand, position(operand, row, column + Index::lane(count)));
}

Number Head::limit(const Index& query) const { return clamp(element(operands.limits, query, 0, 1), 0, keys); }

bool Head::matters(mlir::Value operand) const {
  const auto splat = splat_of(operand);
  return !splat || (splat->as<double>() != 1 && (operand == operands.mask || operand == operands.keep)) ||
         ((splat->as<double>() != 0 || dtype_of(operand) != dtype) && operand == operands.bias);
}

Number Head::biased(Number products, llvm::function_ref<Number(mlir::Value)> read) const {
  if (matters(operands.mask)) products = select(convert(read(operands.mask), boolean), products, 0);
  if (!matters(operands.bias)) return products;
  const Number sum = products + convert(read(operands.bias), dtype);
  return dtype_of(operands.bias) == dtype ? sum : convert(cast(sum, dtype_of(operands.bias)), dtype);
}

Number Head::safe_maximum(Number maximum) const {
  return select(equal(maximum, -std::numeric_limits<double>::infinity()), constant(0), maximum);
}

Number Head::safe_total(Number total) const {
  return operands.zero_masked_rows ? select(equal(total, 0), 1, total) : total;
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
