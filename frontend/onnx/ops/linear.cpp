#include "ops/common.h"

namespace weft::onnx {
namespace {

Value gemm(const Node& node) {
  const auto operand = [&](size_t i, const std::string& flag) {
    const Value matrix = of_rank(node[i], 2);
    return node.integer(flag, 0) != 0 ? transpose(matrix) : matrix;
  };
  const auto scaled = [&](const Value& x, const std::string& name) {
    const double factor = node.number(name, 1);
    return factor == 1 ? x : (is_float(x.dtype()) ? x : cast(x, f64)) * factor;
  };
  Value y = scaled(matmul(operand(0, "transA"), operand(1, "transB")), "alpha");
  if (node.has_input(2) && node.number("beta", 1) != 0) y += expand_as(scaled(node[2], "beta"), y);
  return as(y, node[0].dtype());
}

Value einstein_sum(const Node& node) {
  Values operands;
  for (size_t i = 0; i < node.input_count(); ++i) operands.push_back(node[i]);
  return as(einsum(node.text("equation"), operands), node[0].dtype());
}

// Gaussian elimination with partial pivoting, a column in each step.
Value determinant(const Node& node) {
  const Value x = widened(of_rank(node[0], 2, true));
  expect_fixed(x, {-2, -1}, "a determinant");
  if (x.shape(-1) != x.shape(-2)) fail("expected square matrices, found {}", weft::to_string(x.type()));
  const auto step = [](const std::pair<Value, Value>& state, const Value& k) {
    const auto& [a, product] = state;
    const Value row = positions(a, -2);
    const Value best = argmax(where(row >= k, abs(dynamic_slice(a, -1, k, 1)), -1), -2, true);
    const Value swapped = gather(a, -2, expand(where(row == k, best, where(row == best, k, row)), a.shape()));
    const Value pivot_row = dynamic_slice(swapped, -2, k, 1), pivot = dynamic_slice(pivot_row, -1, k, 1);
    const Value factors = where(row > k, dynamic_slice(swapped, -1, k, 1) / where(pivot == 0, 1, pivot), 0);
    return std::pair{std::pair{swapped - factors * pivot_row, product * where(best == k, pivot, -pivot)},
                     std::tuple()};
  };
  const Shape batch = part(x.shape(), 0, x.rank() - 2);
  const Value one = ones(batch + Shape{1, 1}, x.dtype());
  return as(
      reshape(x.size() == 0 ? one : scan(step, std::pair{x, one}, arange(x.shape(-1))).first.second, batch),
      node[0].dtype());
}

}  // namespace

Ops linear_ops() {
  return {
      {"MatMul", "", [](const Node& node) { return matmul(node[0], node[1]); }},
      {"Gemm", "alpha beta broadcast transA transB", gemm},
      {"Einsum", "equation", einstein_sum},
      {"Det", "", determinant},
  };
}

}  // namespace weft::onnx
