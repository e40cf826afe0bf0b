// Substitution, and the Cholesky factorisation.

#include "formulas/linalg/matrices.h"

namespace weft {

using namespace detail;

Value detail::substitute(const Value& a, const Value& b, Triangle triangle) {
  if (triangle == Triangle::upper)
    return flip(substitute(flip(a, {-2, -1}), flip(b, -2), Triangle::lower), -2);
  if (a.shape(-1) == 0) return b;
  const auto step = [&](const Values& rest, const Value& j) -> Elimination {
    const Value column = slice_at(a, -1, j), x = slice_at(rest[0], -2, j) / slice_at(column, -2, j);
    return {{rest[0] - column * x}, {x}};
  };
  return eliminate(a.shape(-1), {b}, step).second[0];
}

Value detail::solve_triangle(const Value& a, const Value& b, Triangle triangle) {
  const Triangle other = triangle == Triangle::lower ? Triangle::upper : Triangle::lower;
  return implicitly(substitute(a, b, triangle), a, b, [&](const Value& rhs, bool is_transposed) {
    return is_transposed ? substitute(transpose(a), rhs, other) : substitute(a, rhs, triangle);
  });
}

Value triangular_solve(const Operand& a, const Operand& b, Triangle triangle,
                       const TriangularSolveOptions& options) {
  const Scope scope("triangular_solve", a);
  const System system(scope, a, b, b.type().shape.size() == 1, options.left);
  const bool is_lower = (triangle == Triangle::lower) == options.left;
  Value half = is_lower ? tril(system.a) : triu(system.a);
  if (options.unitriangular)
    half = where(on_diagonal(half), 1, half);
  else
    check(diagonal_of(half) != 0, scope.label("the matrix is singular: its diagonal holds a zero"));
  return system.result(solve_triangle(half, system.b, is_lower ? Triangle::lower : Triangle::upper));
}

namespace {

Value lower_factor(const Value& a) {
  const int64_t n = a.shape(-1);
  if (n == 0) return a;
  const auto step = [&](const Values& rest, const Value& j) -> Elimination {
    const Value row = slice_at(rest[0], -2, j), root = sqrt(slice_at(row, -1, j));
    const Value scaled = where(arange(n) > j, row / root, where(arange(n) == j, root, 0));
    return {{rest[0] - transpose(scaled) * scaled}, {scaled}};
  };
  return transpose(eliminate(n, {a}, step).second[0]);
}

/// Rounding leaves a singular matrix with positive pivots as often as not. So a step of inverse iteration
/// estimates the least eigenvalue, with the diagonal scaled to ones, and that must be clear of the rounding.
Value is_definite(const Value& a, const Value& lower) {
  const Value scaled = lower / transpose(sqrt(diagonal_of(a)));
  const Value half = substitute(scaled, with_batch_of(probes(a.shape(-1), a.dtype()), a), Triangle::lower);
  const Value whole = substitute(transpose(scaled), half, Triangle::upper);
  return sum_of_squares(half) / sum_of_squares(whole) > 2 * epsilon(a.dtype());
}

}  // namespace

Value cholesky(const Operand& a, Triangle triangle) {
  const Scope scope("cholesky", a);
  const Value whole = symmetric(square_matrices(scope, a), triangle), factor = lower_factor(whole);
  if (whole.shape(-1) > 0)
    check_if_finite(scope, whole, is_definite(whole, factor),
                    fmt::format("the matrix is not positive definite, or too close to singular for {}",
                                name_of(whole.dtype())));
  const Value lower = custom_gradient(factor, {whole}, [](const Value& l, const Value& g) {
    const Value upper = transpose(l), products = tril(matmul(upper, g));
    const Value half = solve_triangle(upper, where(on_diagonal(l), products / 2, products), Triangle::upper);
    return Values{solve_triangle(upper, transpose(half), Triangle::upper)};
  });
  return cast_if_needed(triangle == Triangle::lower ? tril(lower) : transpose(tril(lower)), float_type(a));
}

}  // namespace weft
