// Linear algebra. Each row first makes its random matrices well conditioned, so that rounding stays as small
// as in a sum. linalg_test.cpp has the hard and the large ones.

#include "ops/table.h"

namespace weft::testing {
namespace {

using enum Accuracy;
using enum Triangle;

constexpr Domain entries{{-1, 1}};

Value identity_like(const Value& a) { return eye(a.shape(-2), a.shape(-1), a.dtype()); }
/// Close to the identity.
Value steady(const Value& a) { return a / 8 + identity_like(a); }
/// The same with the rows in an order that needs pivoting.
Value pivoted(const Value& a) { return flip(steady(a), -2); }
/// With eigenvalues or singular values near 1, 2, ...
Value spread(const Value& a) { return a / 8 + identity_like(a) * (arange(a.shape(-1)) + 1); }

Values both(const auto& result) {
  const auto& [first, second] = result;
  return {first, second};
}
Values all_three(const SVD& result) { return {result.u, result.s, result.vh}; }

/// Onto the columns of a square `basis` past those of `a`.
Value projector(const Value& basis, const Value& a) {
  const Value rest = slice(basis, -1, a.shape(-1));
  return matmul(rest, transpose(rest));
}

Op row(std::string name, decltype(Op::call) call, Layouts layouts, const Types& types = wide_floats) {
  std::vector<Domain> domains(layouts.front().size(), entries);
  return {std::move(name), call, types, summed, std::move(domains), std::move(layouts)};
}

}  // namespace

std::vector<Op> table() {
  const Layouts squares = each_of({{2, 3, 3}, {1, 1}, {9, 9}, {0, 0}, {0, 2, 2}});
  const Layouts rectangles = each_of({{2, 4, 3}, {3, 5}, {4, 4}, {3, 1}, {3, 0}});
  const Layouts systems = {
      {{2, 3, 3}, {2, 3, 2}}, {{17, 17}, {17, 9}}, {{2, 1, 2, 2}, {3, 2, 1}}, {{0, 0}, {0, 2}}};
  Layouts with_vectors = systems;
  with_vectors.insert(with_vectors.end(), {{{4, 4}, {4}}, {{2, 3, 3}, {2, 3}}});
  return {
      row("solve", CALL(solve(pivoted(a), b)), with_vectors, {f32, f64, bf16}),
      row("triangular_solve",
          CALL(Values{
              triangular_solve(steady(a), b, lower),
              triangular_solve(steady(a), transpose(b), upper, {.left = false, .unitriangular = true})}),
          systems),
      row("inverse", CALL(inverse(pivoted(a))), squares),
      row("det", CALL(det(pivoted(a))), squares),
      row("slogdet", CALL(both(slogdet(pivoted(a)))), {squares[0], squares[3]}),
      row("cholesky",
          CALL(Values{cholesky(steady(a + transpose(a))), cholesky(steady(a + transpose(a)), upper)}),
          squares, {f32, f64, f16}),
      row("qr", CALL(both(qr(steady(a)))), rectangles),
      row("qr_complete", CALL(projector(qr(steady(a), QRMode::complete).q, a)),
          {rectangles[0], rectangles[4]}),
      row("eigh", CALL(both(eigh(spread(a + transpose(a))))), each_of({{2, 3, 3}, {1, 1}, {6, 6}, {0, 0}})),
      row("svd", CALL(all_three(svd(spread(a), {.full_matrices = false}))), rectangles),
      row("svd_full", CALL(projector(svd(spread(a)).u, a)), {rectangles[0]}),
  };
}

}  // namespace weft::testing
