#include "emit/attention_head.h"

#include <limits>

#include "emit/conversion.h"

namespace weft::codegen {

using namespace ir;

AttentionSizes::AttentionSizes(const KernelView& view)
    : view(view),
      op(view.dominant.front()),
      operands(Attention::of(op)),
      dtype(dtype_of(op->getResult(0))),
      heads(element_count(shape_of(operands.query).drop_back(2))),
      queries(shape_of(operands.query).end()[-2]),
      keys(shape_of(operands.key).end()[-2]),
      depth(shape_of(operands.key).back()),
      width(shape_of(operands.value).back()) {}

Index AttentionSizes::position(mlir::Value value, const Index& row, const Index& column) const {
  const Extents shape = shape_of(value).take_back(2);
  return (number * shape[0] + row) * shape[1] + column;
}

Number AttentionHead::element(mlir::Value operand, const Index& row, const Index& column, int count) const {
  return Elements(kernel, count).get(operand, position(operand, row, column + Index::lane(count)));
}

Number AttentionHead::limit(const Index& query) const {
  return clamp(element(operands.limits, query, 0, 1), 0, keys);
}

bool AttentionHead::matters(mlir::Value operand) const {
  const auto splat = splat_of(operand);
  return !splat || (splat->as<double>() != 1 && (operand == operands.mask || operand == operands.keep)) ||
         ((splat->as<double>() != 0 || dtype_of(operand) != dtype) && operand == operands.bias);
}

Number AttentionHead::biased(Number products, llvm::function_ref<Number(mlir::Value)> read) const {
  if (matters(operands.mask)) products = select(convert(read(operands.mask), boolean), products, 0);
  if (!matters(operands.bias)) return products;
  const Number sum = products + convert(read(operands.bias), dtype);
  return dtype_of(operands.bias) == dtype ? sum : convert(cast(sum, dtype_of(operands.bias)), dtype);
}

Number AttentionHead::safe_maximum(Number maximum) const {
  return select(equal(maximum, -std::numeric_limits<double>::infinity()), constant(0), maximum);
}

Number AttentionHead::safe_total(Number total) const {
  return operands.zero_masked_rows ? select(equal(total, 0), 1, total) : total;
}

const Buffer* AttentionHead::result_for(mlir::Value result) const {
  const auto found = llvm::find(view.outputs, result);
  return found == view.outputs.end() ? nullptr : &kernel.result(found - view.outputs.begin());
}

}  // namespace weft::codegen
