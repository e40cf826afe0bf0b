// The LU factorisation, and what is computed from it.

#include <cfloat>

#include "formulas/linalg/matrices.h"

namespace weft {
namespace {

using namespace detail;

/// Partial pivoting takes the columns as they come. Complete pivoting takes the largest element that is left,
/// so pivots of 0 come last, and there are as many as the matrix lacks in rank.
enum class Pivoting : uint8_t { partial, complete };

/// For each place of a permutation, as a row: how many larger numbers come before it.
Value inversions(const Value& order) {
  const Value is_before = row_numbers(order.shape(-2)) < arange(order.shape(-2));
  return sum(is_before && order > transpose(order), -2, true);
}

/// `reordered(a / scales, order)`, with its columns in `column_order`, as `matmul(lower, upper)`.
struct LU {
  // Rows and columns stay where they are. Each step takes one of the rows that are left as a row of `upper`.
  explicit LU(const Value& a, Pivoting pivoting = Pivoting::partial)
      : scales(scale_of(a, -1)), scaled(a / scales), lower(a), upper(a) {
    const int64_t n = a.shape(-1);
    order = cast(zeros_like(scales), i64);
    if (n == 0) return;
    const bool is_complete = pivoting == Pivoting::complete;
    const auto step = [&](const Values& state, const Value& j) -> Elimination {
      const Value &rest = state[0], &is_left = state[1];
      const Value place =
          is_complete ? argmax(max(where(is_left && state[2], abs(rest), -1), -2, true), -1, true) : j;
      const auto at_place = [&](const Value& x) {
        return is_complete ? gather(x, -1, expand_as(place, slice(x, -1, 0, 1))) : slice_at(x, -1, place);
      };
      const Value column = at_place(rest), chosen = argmax(where(is_left, abs(column), -1), -2, true);
      const Value row = gather(rest, -2, expand_as(chosen, transpose(column))), pivot = at_place(row);
      const Value is_chosen = row_numbers(n) == chosen;
      const Value factors = where(is_chosen, 1, where(is_left, column / where(pivot == 0, 1, pivot), 0));
      Elimination next{{rest - factors * row, is_left && !is_chosen}, {transpose(factors), row, chosen}};
      if (is_complete) {
        next.first.push_back(state[2] && arange(n) != place);
        next.second.push_back(place);
      }
      return next;
    };
    // What is left of the matrix, which of its rows are left, and which of its columns.
    Values state{scaled, order == 0};
    if (is_complete) state.push_back(transpose(order) == 0);
    const Values rows = eliminate(n, state, step).second;
    order = rows[2];
    lower = reordered(transpose(rows[0]), order);
    if (is_complete) column_order = rows[3];
    upper = triu(is_complete ? transpose(reordered(transpose(rows[1]), rows[3])) : rows[1]);
  }

  /// The two halves of a solution with `scaled`.
  Value forward(const Value& b) const { return substitute(lower, reordered(b, order), Triangle::lower); }
  Value backward(const Value& half) const {
    const Value x = substitute(upper, half, Triangle::upper);
    return column_order ? reordered(x, argsort(*column_order, -2)) : x;
  }
  /// A solution with the transpose of `scaled`.
  Value solve_transposed(const Value& b) const {
    const Value half =
        substitute(transpose(upper), column_order ? reordered(b, *column_order) : b, Triangle::lower);
    return reordered(substitute(transpose(lower), half, Triangle::upper), argsort(order, -2));
  }
  Value solve(const Value& b, bool is_transposed) const {
    return is_transposed ? solve_transposed(b) / scales : backward(forward(b / scales));
  }
  Solver solver() const { return std::bind_front(&LU::solve, this); }

  /// Whether rounding the matrix could make it singular, given the solutions for `probes * scales`. Rounding
  /// moves it by at most epsilon times its Frobenius norm, and a step of inverse iteration estimates its
  /// least singular value. The rows and columns are scaled alike first, so their units do not matter.
  Value is_singular(const Value& probed) const {
    const double eps = epsilon(scaled.dtype());
    const Value widths = scale_of(scaled, -2), once = probed * transpose(widths);
    const Value twice = solve_transposed(once * transpose(widths));
    const Value growth = sum_of_squares(twice) / maximum(sum_of_squares(once), eps);
    return !(sqrt(sum_of_squares(scaled / widths) * growth) * eps < 1);
  }

  /// A row whose product is the determinant.
  Value signed_pivots() const {
    const Value swaps = column_order ? inversions(order) + inversions(*column_order) : inversions(order);
    const Value pivots = diagonal_of(upper) * transpose(reordered(scales, order));
    return where((swaps & 1) == 0, pivots, -pivots);
  }

  Value scales, scaled, lower, upper, order;
  std::optional<Value> column_order;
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

/// The gradient of a determinant, from complete pivoting. It is a sum of one term for each pivot, which has
/// all the other pivots as factors. So a pivot of 0 clears the other terms, and in its own it can be 1.
Value cofactors(LU lu, const Value& a, const Value& determinant) {
  const Value is_zero = transpose(diagonal_of(lu.upper)) == 0, identity = identity_like(a);
  const Value has_term = sum(is_zero, -2, true) == cast(is_zero, i64);
  lu.upper = where(on_diagonal(a) && is_zero, 1, lu.upper);
  const Value terms = lu.backward(where(has_term, lu.forward(identity / lu.scales), 0));
  const Value inverse = transpose(implicitly(terms, a, identity, lu.solver()));
  const Value pivots = stop_gradient(lu.signed_pivots()),
              whole = where(determinant == 0, prod(pivots, -1, true), determinant);
  // Where that product underflows or overflows, its root does not, unless the cofactors do too.
  const Value root = prod(sqrt(abs(pivots)), -1, true);
  const Value fits = abs(whole) >= (a.dtype() == f64 ? DBL_MIN : FLT_MIN) && !isinf(whole);
  const Value product =
      where(fits, whole, root * prod(sign(pivots), -1, true)) * (where(fits, 1, root) * inverse);
  // The next derivative is a difference of terms that grow without bound, so there it has no digit left.
  return custom_gradient(product, {product}, [&](const Value&, const Value& g) {
    const Value is_lost = determinant == 0 || !fits || lu.is_singular(transpose(inverse * lu.scales));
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
  const LU lu(wide, Pivoting::complete);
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
