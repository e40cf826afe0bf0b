// Eigenvalues and singular values by Jacobi's method, which rotates all pairs of rows at once. It keeps an
// orthogonal `basis` and `images = matmul(basis, a)`. For eigenvalues it rotates until each image is
// orthogonal to the other rows of the basis, and for singular values to the other images.

#include "formulas/linalg/matrices.h"

namespace weft {
namespace {

using namespace detail;

// The method converges quadratically, and seldom needs more than 12 sweeps.
constexpr int64_t max_sweeps = 100;
// In units of a product's rounding. Pairs above the first are rotated, and those above the second ask for
// another sweep.
constexpr double negligible = 0.125, tolerance = 4;

enum class Problem : uint8_t { eigenvalues, singular_values };

Value dot(const Value& a, const Value& b) { return sum(a * b, -1, true); }

/// The tangent of the smaller angle that clears `coupling` in [[own, coupling], [coupling, other]], where
/// `gap` is `other - own`. The two rows of a pair get opposite signs, also without a gap.
Value tangent(const Value& gap, const Value& coupling, const Value& is_first) {
  const Value size = maximum(abs(gap), abs(2 * coupling)), unit = where(size == 0, 1, size);
  const Value x = where(size == 0, 1, abs(gap) / unit), y = 2 * coupling / unit;
  return where(gap > 0 || (gap == 0 && is_first), y, -y) / (x + sqrt(x * x + y * y));
}

/// The state is the images, the basis, and for each matrix whether this sweep has met a large coupling. In
/// round `r`, row `i` pairs with row `r - i` modulo `n`.
Values rotated(const Values& state, const Value& round, const Value& is_active, Problem problem) {
  const Value &images = state[0], &basis = state[1];
  const int64_t n = basis.shape(-1);
  const Value rows = arange(n), partners = where(rows > round, round - rows + n, round - rows);
  const auto of_partner = [&](const Value& x) { return index_select(x, -2, partners); };

  const Value& against = problem == Problem::eigenvalues ? basis : images;
  const Value own = dot(images, against), across = dot(images, of_partner(against));
  const Value coupling = where(unsqueeze(rows != partners, 1), (across + of_partner(across)) / 2, 0);
  const double eps = epsilon(images.dtype());
  const Value norm = sqrt(dot(images, images)) + eps;
  const Value rounding =
      eps * (problem == Problem::eigenvalues ? (norm + of_partner(norm)) / 2 : norm * of_partner(norm));

  const Value t =
      tangent(of_partner(own) - own, where(is_active && abs(coupling) > negligible * rounding, coupling, 0),
              unsqueeze(rows < partners, 1));
  // With the tangent of half the angle, a small rotation is a small correction and rounds less.
  const Value secant = sqrt(1 + t * t), sine = t / secant, half = t / (1 + secant);
  const auto turned = [&](const Value& x) { return x - sine * (of_partner(x) + half * x); };
  return {turned(images), turned(basis), state[2] || any(abs(coupling) > tolerance * rounding, -2, true)};
}

/// The rows of a converged iteration, in the order of their values.
struct Spectrum {
  Spectrum(const Scope& scope, const Value& a, Problem problem) {
    const int64_t n = a.shape(-2);
    const Value scale = scale_of(a, {-2, -1});
    // A matrix that has converged rests, so that its bits do not depend on the others of its batch.
    const auto sweep = [&](const Values& state) {
      const Value& is_active = state[2];
      const auto step = [&](const Values& current, const Value& round) -> Elimination {
        return {rotated(current, round, is_active, problem), {}};
      };
      const Values next = eliminate(n, {state[0], state[1], zeros_like(is_active)}, step).first;
      return Values{next[0], next[1], is_active && next[2], state[3] + 1};
    };
    const auto goes_on = [](const Values& state) { return any(state[2]) && state[3] < max_sweeps; };
    Values state{a / scale, with_batch_of(eye(n, n, a.dtype()), a), isfinite(scale), scalar(0)};
    if (n > 1) {
      state = weft::while_loop(goes_on, sweep, state);
      check(!state[2], scope.label("the iteration did not converge"));
    }

    // Rounding lets the length of a row drift, by the same factor in both. The last term is a NaN for a
    // matrix that is not finite, which has not been rotated.
    const Value length = sqrt(dot(state[1], state[1])) * (scale / scale);
    const Value factor = where(largest(relu(state[1]), -1) >= largest(relu(-state[1]), -1), length, -length);
    images = state[0] / factor;
    basis = state[1] / factor;
    values = problem == Problem::eigenvalues ? dot(images, basis) : sqrt(dot(images, images));
    const Value order = argsort(values, -2, problem == Problem::singular_values);
    images = reordered(images, order);
    basis = reordered(basis, order);
    values = transpose(reordered(values, order)) * scale;
  }

  Value images, basis;
  Value values;  ///< as a row
};

/// As a row: whether the loss depends on each vector.
Value is_used(const Value& cotangent) { return any(cotangent != 0, -2, true); }

/// The term of a vector that nothing depends on is 0. For the others, 0 / 0 hides a limit that need not be 0.
Value quotient(const Value& x, const Value& divisor, const Value& matters) {
  return x / where(divisor == 0 && !matters, 1, divisor);
}

/// For each pair of different vectors: whether one of them is used.
Value in_pairs(const Value& row) {
  const Value either = row || transpose(row);
  return either && !on_diagonal(either);
}

/// `transpose(vectors) * cotangent`, less its transpose.
Value skew(const Value& vectors, const Value& cotangent) {
  const Value products = matmul(transpose(vectors), cotangent);
  return where(on_diagonal(products), 0, products - transpose(products));
}

/// `u`, `s` as a row, and `v`, for an `a` with no more columns than rows.
Values tall_svd(const Scope& scope, const Value& a) {
  const Spectrum spectrum(scope, transpose(a), Problem::singular_values);
  // Dividing each image by its norm would leave no direction where a singular value is 0.
  const auto [q, r] = Reflections(transpose(spectrum.images)).reduced();
  const Values plain{where(diagonal_of(r) < 0, -q, q), spectrum.values, transpose(spectrum.basis)};
  return with_gradient(plain, a, [](const Values& y, const Values& g) {
    const Value &u = y[0], &s = y[1], &v = y[2];
    const Value turns = skew(u, g[0]) * s + transpose(s) * skew(v, g[2]);
    const Value matters = in_pairs(is_used(g[0]) || is_used(g[2]));
    const Value inner = quotient(quotient(turns, s + transpose(s), matters), s - transpose(s), matters);
    Value left = matmul(u, where(on_diagonal(inner), g[1], inner));
    if (u.shape(-2) > u.shape(-1))
      left += quotient(g[0] - matmul(u, matmul(transpose(u), g[0])), s, is_used(g[0]));
    return matmul(left, transpose(v));
  });
}

}  // namespace

Eigh eigh(const Operand& a, Triangle triangle) {
  const Scope scope("eigh", a);
  const Value whole = symmetric(square_matrices(scope, a), triangle);
  const Spectrum spectrum(scope, whole, Problem::eigenvalues);
  const Values results = with_gradient(
      {spectrum.values, transpose(spectrum.basis)}, whole, [](const Values& y, const Values& g) {
        const Value inner = quotient(skew(y[1], g[1]) / 2, y[0] - transpose(y[0]), in_pairs(is_used(g[1])));
        return matmul(matmul(y[1], where(on_diagonal(inner), g[0], inner)), transpose(y[1]));
      });
  return {cast_if_needed(squeeze(results[0], -2), float_type(a)), cast_if_needed(results[1], float_type(a))};
}

SVD svd(const Operand& a, const SVDOptions& options) {
  const Scope scope("svd", a);
  const Value wide = matrices(scope, a);
  const bool is_tall = wide.shape(-2) >= wide.shape(-1);
  const Values results = tall_svd(scope, is_tall ? wide : transpose(wide));
  Value longer = results[0];
  if (options.full_matrices && longer.shape(-2) > longer.shape(-1))
    longer = concat({longer, Reflections(longer).complement()}, -1);
  const auto finished = [&](const Value& x) { return cast_if_needed(x, float_type(a)); };
  return {finished(is_tall ? longer : results[2]), finished(squeeze(results[1], -2)),
          finished(transpose(is_tall ? results[2] : longer))};
}

}  // namespace weft
