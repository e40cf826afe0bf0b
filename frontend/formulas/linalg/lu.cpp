// The LU factorisation, and what is computed from it.

#include "formulas/linalg/matrices.h"

namespace weft {
namespace {

using namespace detail;

/// `reordered(a / scales, order)` as `matmul(lower, upper)`.
struct LU {
  // Rows stay where they are. Each step takes one of those that are left as a row of `upper`.
  explicit LU(const Value& a) : scales(scale_of(a, -1)), scaled(a / scales), lower(a), upper(a) {
    const int64_t n = a.shape(-1);
    order = cast(zeros_like(scales), i64);
    if (n == 0) return;
    const auto step = [&](const Values& state, const Value& j) -> Elimination {
      const Value &rest = state[0], &is_left = state[1];
      const Value column = slice_at(rest, -1, j), chosen = argmax(where(is_left, abs(column), -1), -2, true);
      const Value row = gather(rest, -2, expand_as(chosen, transpose(column))), pivot = slice_at(row, -1, j);
      const Value is_chosen = row_numbers(n) == chosen;
      const Value factors = where(is_chosen, 1, where(is_left, column / where(pivot == 0, 1, pivot), 0));
      return {{rest - factors * row, is_left && !is_chosen}, {transpose(factors), row, chosen}};
    };
    const Values rows = eliminate(n, {scaled, order == 0}, step).second;
    order = rows[2];
    lower = reordered(transpose(rows[0]), order);
    upper = triu(rows[1]);
  }

  Value solve(const Value& b, bool is_transposed) const {
    if (!is_transposed)
      return substitute(upper, substitute(lower, reordered(b / scales, order), Triangle::lower),
                        Triangle::upper);
    const Value half = substitute(transpose(upper), b, Triangle::lower);
    return reordered(substitute(transpose(lower), half, Triangle::upper), argsort(order, -2)) / scales;
  }
  Solver solver() const { return std::bind_front(&LU::solve, this); }

  /// Whether rounding the matrix could make it singular, given the solutions for `probes * scales`. That is
  /// its condition number once the rows and columns are scaled alike, so their units do not matter.
  Value is_singular(const Value& probed) const {
    const Value widths = scale_of(scaled, -2);
    const Value condition =
        sqrt(sum_of_squares(scaled / widths) * sum_of_squares(probed * transpose(widths)));
    return !(condition * epsilon(scaled.dtype()) < 1);
  }

  /// A row whose product is the determinant.
  Value signed_pivots() const {
    const Value is_before = row_numbers(order.shape(-2)) < arange(order.shape(-2));
    const Value inversions = sum(is_before && order > transpose(order), -2, true);
    const Value pivots = diagonal_of(upper) * transpose(reordered(scales, order));
    return where((inversions & 1) == 0, pivots, -pivots);
  }

  Value scales, scaled, lower, upper, order;
};

Value identity_like(const Value& a) { return with_batch_of(eye(a.shape(-1), {}, a.dtype()), a); }

Value transposed_inverse(const LU& lu, const Value& a) {
  const Value identity = identity_like(a);
  return transpose(implicitly(lu.solve(identity, false), a, identity, lu.solver()));
}

Value solved(const Scope& scope, const Value& a, const Value& b) {
  const LU lu(a);
  const int64_t columns = b.shape(-1);
  const Value both =
      lu.solve(concat({b, with_batch_of(probes(a.shape(-1), a.dtype()) * lu.scales, b)}, -1), false);
  check_if_finite(scope, a, !lu.is_singular(slice(both, -1, columns)),
                  fmt::format("the matrix is singular, or too close to that for {}", name_of(a.dtype())));
  return implicitly(slice(both, -1, 0, columns), a, b, lu.solver());
}

/// The gradient of a determinant. Those of a matrix and of a neighbour within rounding agree, so a pivot of 0
/// is moved to where the inverse exists.
Value cofactors(LU lu, const Value& a, const Value& determinant) {
  lu.upper = where(on_diagonal(a) && lu.upper == 0, epsilon(a.dtype()), lu.upper);
  const Value inverse = transposed_inverse(lu, a),
              product = where(determinant == 0, prod(lu.signed_pivots(), -1, true), determinant) * inverse;
  // The next derivative is a difference of terms that grow without bound, so there it has no digit left.
  return custom_gradient(product, {product}, [&](const Value&, const Value& g) {
    const Value is_lost = determinant == 0 || lu.is_singular(transpose(inverse * lu.scales));
    return Values{g / cast(!is_lost, g.dtype())};
  });
}

}  // namespace

Value solve(const Operand& a, const Operand& b) {
  const Scope scope("solve", a);
  const Shape of_a = a.type().shape, of_b = b.type().shape;
  const bool is_vector = of_b.size() == 1 || (of_b.size() + 1 == of_a.size() &&
                                              std::equal(of_b.begin(), of_b.end(), of_a.begin()));
  const System system(scope, a, b, is_vector, /*is_left=*/true);
  return system.result(solved(scope, system.a, system.b));
}

Value inverse(const Operand& a) {
  const Scope scope("inverse", a);
  const Value wide = square_matrices(scope, a);
  return cast_if_needed(solved(scope, wide, identity_like(wide)), float_type(a));
}

Value det(const Operand& a) {
  const Scope scope("det", a);
  const Value wide = square_matrices(scope, a);
  const LU lu(wide);
  const Value determinant =
      custom_gradient(prod(lu.signed_pivots(), -1, true), {wide},
                      [&](const Value& y, const Value& g) { return Values{g * cofactors(lu, wide, y)}; });
  return cast_if_needed(squeeze(determinant, {-2, -1}), float_type(a));
}

SignedLog slogdet(const Operand& a) {
  const Scope scope("slogdet", a);
  const Value wide = square_matrices(scope, a);
  const LU lu(wide);
  const Value pivots = stop_gradient(lu.signed_pivots());
  const Value logarithm =
      custom_gradient(sum(log(abs(pivots)), -1, true), {wide},
                      [&](const Value&, const Value& g) { return Values{g * transposed_inverse(lu, wide)}; });
  const auto finished = [&](const Value& x) { return cast_if_needed(squeeze(x, {-2, -1}), float_type(a)); };
  return {finished(prod(where(isnan(pivots), pivots, sign(pivots)), -1, true)), finished(logarithm)};
}

}  // namespace weft
