#include "formulas/linalg/matrices.h"

#include <cmath>
#include <random>

namespace weft::detail {
namespace {

// With so many random right-hand sides, an estimate of an inverse's norm is seldom off by a factor of 2.
constexpr int64_t probe_count = 8;

// Each derivative of a solution is another solution. Tracing them must end somewhere, so those of a higher
// order than this go through the solver's loops, which takes more memory.
constexpr int implicit_orders = 3;

Value solution(const Value& x, const Value& a, const Value& b, const Solver& solver, bool is_transposed,
               int orders) {
  if (orders == 0) return x;
  return custom_gradient(x, {a, b}, [&](const Value& result, const Value& cotangent) {
    const Value of_b = solution(solver(cotangent, !is_transposed), transpose(a), cotangent, solver,
                                !is_transposed, orders - 1);
    return Values{-matmul(of_b, transpose(result)), of_b};
  });
}

}  // namespace

Value matrices(const Scope& scope, const Operand& a) {
  if (a.type().shape.size() < 2)
    scope.fail(fmt::format("expected a matrix or a batch of them, found {}", to_string(a.type())));
  if (is_bounded(a, {-2, -1}))
    scope.fail("the size of the matrices varies from run to run, but must be fixed; call padded on them");
  return widened(a);
}

Value square_matrices(const Scope& scope, const Operand& a) {
  Value wide = matrices(scope, a);
  if (wide.shape(-1) != wide.shape(-2))
    scope.fail(fmt::format("expected square matrices, found {}", to_string(a.type())));
  return wide;
}

Value symmetric(const Value& a, Triangle triangle) {
  const Value is_below = row_numbers(a.shape(-1)) >= arange(a.shape(-1));
  const Value lower = triangle == Triangle::lower ? a : transpose(a);
  return custom_gradient(where(is_below, lower, transpose(lower)), {a},
                         [](const Value&, const Value& g) { return Values{(g + transpose(g)) / 2}; });
}

Value with_batch_of(const Value& x, const Value& other) { return x - zeros_like(sum(other, {-2, -1}, true)); }

Value reordered(const Value& x, const Value& order) { return gather(x, -2, expand_as(order, x)); }

Value largest(const Value& x, const Axes& axes) {
  return x.size() == 0 ? sum(x, axes, true) : max(abs(x), axes, true);
}

Value scale_of(const Value& x, const Axes& axes) {
  const bool is_wide = x.dtype() == f64;
  const Value exponent = bitcast(largest(stop_gradient(x), axes), is_wide ? i64 : i32) &
                         (is_wide ? int64_t{0x7ff} << 52 : int64_t{0xff} << 23);
  return where(exponent == 0, 1, bitcast(exponent, x.dtype()));
}

Value probes(int64_t rows, DType dtype) {
  if (rows <= probe_count) return eye(rows, rows, dtype);
  std::minstd_rand engine;  // NOLINT(bugprone-random-generator-seed): a graph must not vary
  const Tensor table(dtype, {rows, probe_count});
  const double reach = std::sqrt(3.0 / probe_count);
  for (int64_t i = 0; i < table.size(); ++i)
    table.set(i, reach * (2.0 * engine() / std::minstd_rand::max() - 1));
  return constant(table);
}

void check_if_finite(const Scope& scope, const Value& a, const Value& holds, std::string_view message) {
  check(holds || !all(isfinite(a), {-2, -1}, true), scope.label(message));
}

Elimination eliminate(int64_t count, const Values& state,
                      const std::function<Elimination(const Values& state, const Value& j)>& step) {
  auto [last, rows] = weft::scan(step, state, arange(count));
  for (Value& stacked : rows) stacked = squeeze(transpose(stacked, 0, -2), 0);
  return {last, rows};
}

Values with_gradient(const Values& results, const Value& a,
                     const std::function<Value(const Values& results, const Values& cotangents)>& backward) {
  std::vector<int64_t> heights;
  heights.reserve(results.size());
  for (const Value& result : results) heights.push_back(result.shape(-2));
  const Value joined = custom_gradient(concat(results, -2), {a}, [&](const Value& all, const Value& g) {
    return Values{backward(split(all, heights, -2), split(g, heights, -2))};
  });
  return split(joined, heights, -2);
}

Value implicitly(const Value& x, const Value& a, const Value& b, const Solver& solver) {
  return solution(x, with_batch_of(a, b), b, solver, false, implicit_orders);
}

System::System(const Scope& scope, const Operand& given_a, const Operand& given_b, bool is_vector,
               bool is_left)
    : a(square_matrices(scope, given_a)),
      b(widened(given_b)),
      dtype_(promote_types(given_a.type().dtype, given_b.type().dtype)),
      is_left_(is_left),
      is_vector_(is_vector) {
  if (!is_float(dtype_)) dtype_ = f32;
  if (is_vector_) b = unsqueeze(b, is_left ? -1 : -2);
  if (b.rank() < 2 || b.shape(is_left ? -2 : -1) != a.shape(-1))
    scope.fail(fmt::format("the right-hand side {} does not fit the matrices {}", to_string(given_b.type()),
                           to_string(given_a.type())));
  const DType wide = dtype_ == f64 ? f64 : f32;
  a = cast_if_needed(is_left ? a : transpose(a), wide);
  b = with_batch_of(cast_if_needed(matrices(scope, is_left ? b : transpose(b)), wide), a);
}

Value System::result(const Value& x) const {
  return cast_if_needed(is_vector_ ? squeeze(x, -1) : is_left_ ? x : transpose(x), dtype_);
}

}  // namespace weft::detail
