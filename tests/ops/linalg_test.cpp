// Linear algebra on matrices that are large, singular or badly scaled, by the identities that define it.

#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor matrix(const std::vector<float>& elements) {
  const auto n = static_cast<int64_t>(std::sqrt(elements.size()));
  return Tensor::from(elements, {n, n});
}

Value off_identity(const Value& x) { return max(abs(x - eye(x.shape(-1)))); }
Value off_orthonormal(const Value& columns) { return off_identity(matmul(transpose(columns), columns)); }
/// For each matrix, as a share of its largest element.
Value off(const Value& found, const Value& a) {
  return max(max(abs(found - a), {-2, -1}) / maximum(max(abs(a), {-2, -1}), 1e-37));
}

void check_below(const std::vector<Tensor>& errors, double limit) {
  for (size_t i = 0; i < errors.size(); ++i) {
    INFO("identity ", i);
    CHECK(errors[i].item<double>() <= limit);
  }
}

/// A batch of [m, n]: random, of rank 3, of equal elements, zeros, huge, tiny, graded, and with repeated
/// values.
Tensor hard_matrices(int64_t m, int64_t n) {
  return evaluate([&] {
    const Value x = constant(noise({m, n}, 1)), grades = pow(0.6, cast(arange(n), f32));
    return stack({x, matmul(noise({m, 3}, 2), noise({3, n}, 3)), ones_like(x), zeros_like(x), x * 1e30,
                  x * 1e-30, x * grades, eye(m, n) + 0.01});
  });
}

}  // namespace

TEST_CASE("qr, svd and eigh take hard matrices apart into orthonormal factors") {
  constexpr int64_t m = 45, n = 38;
  const std::vector<Tensor> errors = jit([&](Value a) {
    const auto [q, r] = qr(a, QRMode::complete);
    const auto [u, s, vh] = svd(a);
    const Value corner = a[{ellipsis, Slice{.stop = n}, Slice{}}], symmetric = corner + transpose(corner);
    const auto [w, v] = eigh(triu(symmetric), Triangle::upper);
    const auto steps = [](const Value& x) {
      return x[{ellipsis, Slice{1}}] - x[{ellipsis, Slice{.stop = -1}}];
    };
    check(steps(s) <= 0 && steps(w) >= 0 && s[{ellipsis, Slice{-1}}] >= 0, "the values are out of order");
    return std::vector{off(matmul(q, r), a),
                       off_orthonormal(q),
                       off(matmul(u[{ellipsis, Slice{.stop = n}}] * unsqueeze(s, -2), vh), a),
                       off_orthonormal(u),
                       off_orthonormal(vh),
                       off(matmul(v * unsqueeze(w, -2), transpose(v)), symmetric),
                       off_orthonormal(v)};
  })(hard_matrices(m, n));
  check_below(errors, 4 * m * 0x1p-23);
}

TEST_CASE("large systems are solved, also in mixed precision and with narrow weights") {
  constexpr int64_t n = 150;
  const Tensor a = noise({n, n}, 1), b = noise({n, 3}, 2);
  const Tensor gram = evaluate([&] { return matmul(a, transpose(a)) + eye(n); });
  const auto factorise = [&](Value rhs) {
    const Value l = cholesky(gram);
    return std::vector{solve(a, rhs), l, triangular_solve(l, rhs, Triangle::lower)};
  };
  const std::vector<Tensor> x =
      jit(factorise, {.compile = {.weights = WeightType::int8, .mixed_precision = bf16}})(b);
  check_below(evaluate([&] {
                return std::vector{max(abs(matmul(a, x[0]) - b)) / max(abs(x[0])) / std::sqrt(n),
                                   off(matmul(x[1], transpose(x[1])), constant(gram)),
                                   off(matmul(x[1], x[2]), constant(b))};
              }),
              n * 0x1p-23);
}

TEST_CASE("the code does not grow with the matrices") {
  const auto kernels = [](int64_t n) {
    const auto function = [](Value a) { return std::vector{inverse(a), cholesky(a), svd(a).s}; };
    return compile(jit(function).graph(Tensor(f32, {n, n}))).statistics().kernels;
  };
  CHECK(kernels(400) <= kernels(40) + 8);
}

TEST_CASE("a singular matrix fails the run, whether or not a pivot is exactly 0") {
  const auto invert = jit([](Value a) { return inverse(a); });
  for (const Tensor& a : {matrix({1, 2, 3, 4, 5, 6, 7, 8, 9}), matrix({1, 2, 3, 2, 4, 6, 0, 1, 1}),
                          matrix({0.1F, 0.2F, 0.3F, 4e9, 5e9, 6e9, 0.7F, 0.8F, 0.9F}), Tensor(f32, {3, 3})})
    check_error("inverse: the matrix is singular, or too close to that for f32", [&] { invert(a); });
  const auto product = jit([](Value left, Value right) { return solve(matmul(left, right), ones({40})); });
  for (uint64_t seed = 0; seed < 20; ++seed)
    check_error("solve: the matrix is singular",
                [&] { product(noise({40, 39}, seed), noise({39, 40}, 99 + seed)); });
  check_error("triangular_solve: the matrix is singular", [] {
    jit([](Value a) { return triangular_solve(a, ones({2}), Triangle::upper); })(matrix({1, 2, 3, 0}));
  });

  // Units do not make a matrix singular.
  const Tensor scaled = invert(matrix({0x1p-60, 0x1p-10, 0, 0, 0x1p50, 0, 0, 0, 1}));
  CHECK(identical(scaled, matrix({0x1p60, -1, 0, 0, 0x1p-50, 0, 0, 0, 1})));
}

TEST_CASE("cholesky fails unless its triangle is positive definite") {
  const auto factor = jit([](Value a) { return cholesky(a); });
  for (const Tensor& a : {matrix({1, 2, 2, 1}), matrix({1, 1, 1, 1}), matrix({0.1F, 0.3F, 0.3F, 0.9F}),
                          matrix({-1, 0, 0, 1}), Tensor(f32, {2, 2})})
    check_error("cholesky: the matrix is not positive definite", [&] { factor(a); });
  const auto of_gram =
      jit([](Value x, Value jitter) { return cholesky(matmul(x, transpose(x)) + jitter * eye(20)); });
  for (uint64_t seed = 0; seed < 20; ++seed) {
    check_error("not positive definite", [&] { of_gram(noise({20, 19}, seed), 0.0F); });
    CHECK_NOTHROW(of_gram(noise({20, 19}, seed), 1e-5F));
  }
  CHECK(identical(factor(matrix({4, NAN, 2, 10})), matrix({2, 0, 1, 3})));
}

TEST_CASE("gradients stay right where a matrix is singular or its values are equal") {
  const auto of_det = jit([](Value a) { return std::pair{det(a), grad(det(a), a)}; });
  const auto [zero, cofactors] = of_det(matrix({1, 2, 3, 2, 4, 6, 0, 1, 1}));
  CHECK(zero.item<float>() == 0);
  check_values(cofactors, {-2, -2, 2, 1, 1, -1, 0, 0, 0}, 1e-5);
  check_values(of_det(matrix({1, 2, 3, 4, 5, 6, 7, 8, 9})).second, {-3, 6, -3, 6, -12, 6, -3, 6, -3}, 1e-5);

  const std::vector<Tensor> found = jit([](Value a) {
    const auto [values, vectors] = eigh(a);
    const Value singular = a * constant(Tensor::from<float>({1, 0}));
    return std::vector{grad(sum(square(values)), a), grad(sum(svd(a).s), a),
                       isfinite(grad(vectors[{0, 1}], a)),
                       isfinite(grad(sum(grad(det(singular), singular)), singular))};
  })(matrix({3, 0, 0, 3}));
  check_values(found[0], {6, 0, 0, 6});
  check_values(found[1], {1, 0, 0, 1});
  CHECK(found[2].to_vector<bool>() != std::vector(4, true));
  CHECK(found[3].to_vector<bool>() != std::vector(4, true));
}

TEST_CASE("the gradient of det is exact where zeros hide the rank or the scale") {
  const auto of_det = jit([](Value a) { return grad(sum(det(a)), a); });
  constexpr int64_t n = 8;
  const Tensor shifts(f32, {2, n, n}), expected(f32, {2, n, n});
  for (int64_t by = 1; by <= 2; ++by)
    for (int64_t i = 0; i + by < n; ++i) shifts.set(((by - 1) * n + i) * n + i + by, 1);
  expected.set((n - 1) * n, -1);
  check_values(of_det(shifts), expected, 0);
  CHECK(of_det(matrix({1e-8F, 0, 0, 0})).to_vector<float>() == std::vector{0.0F, 0.0F, 0.0F, 1e-8F});
  // The determinant underflows or overflows, and the cofactors do not.
  for (const float scale : {0x1p-90F, 0x1p90F})
    CHECK(of_det(matrix({scale, 0, 0, -scale})).to_vector<float>() == std::vector{-scale, 0.0F, 0.0F, scale});
}

TEST_CASE("a gradient through the vectors of equal values is not a finite, wrong one") {
  const Tensor weights = matrix({1, 2, 2, 3});
  const std::vector<Tensor> found = jit([&](Value a) {
    const auto [u, s, vh] = svd(a);
    const auto [w, v] = eigh(a);
    const auto is_finite = [&](const Value& x) { return all(isfinite(grad(sum(x * weights), a))); };
    return std::vector{is_finite(matmul(u * s, vh)), is_finite(matmul(v * w, transpose(v)))};
  })(matrix({1, 0, 0, 1}));
  for (const Tensor& is_finite : found) CHECK_FALSE(is_finite.item<bool>());

  const auto of_largest = jit([](Value a) { return grad(eigh(a).eigenvectors[{0, 2}], a); });
  check_values(of_largest(matrix({1, 0, 0, 0, 1, 0, 0, 0, 3})), {0, 0, 0.25, 0, 0, 0, 0.25, 0, 0}, 1e-6);
}

TEST_CASE("many small singular values do not add up to a singular matrix") {
  const Tensor residual = jit([](Value x) {
    const Value kernel = exp(-square(x - unsqueeze(x, 1)) / 2) + 1e-4 * eye(300), b = unsqueeze(sin(x), 1);
    return max(abs(matmul(kernel, solve(kernel, b)) - b));
  })(evaluate([] { return cast(arange(300), f32) / 299; }));
  CHECK(residual.item<float>() < 1e-3);
}

TEST_CASE("a NaN reaches the results of its own matrix alone, and the batch may be bounded") {
  const auto function = [](Value a) {
    const auto total = [](const Value& x) { return sum(x, {-2, -1}); };
    return stack({total(inverse(a)), det(a), total(cholesky(a)), total(qr(a).r), total(eigh(a).eigenvectors),
                  svd(a).s[{ellipsis, 0}], total(grad(sum(slogdet(a).logabsdet), a))},
                 1);
  };
  const Tensor a = Tensor::from<float>({2, 1, 1, 3, 2, 1, NAN, 3}, {2, 2, 2});
  const auto bounded = jit(function, {.axes = {{"batch"}}, .bounds = {{"batch", 5}}});
  const Tensor both = bounded(a), alone = bounded(a.rows(0, 1));
  CHECK(identical(both[0], alone[0]));
  check_values(alone[0][Slice{.stop = 2}], {0.6, 5});
  for (const float x : both[1].to_vector<float>()) CHECK(std::isnan(x));
}

TEST_CASE("no step makes a NaN or an infinity of its own") {
  const auto function = [](Value a) {
    const Value loss = sum(svd(a).s) + sum(eigh(a).eigenvalues) + sum(qr(a).q) + det(a) + sum(cholesky(a));
    return grad(loss, a);
  };
  CHECK_NOTHROW(jit(function, {.compile = {.check_finite = true}})(matrix({2, 0, 0, 2})));
}

TEST_CASE("operands that are no such matrices are errors") {
  const auto refuses = [](std::string_view reason, auto function) {
    check_error(reason, [&] { evaluate(function); });
  };
  refuses("det: expected square matrices, found f32[2,3]", [] { return det(ones({2, 3})); });
  refuses("qr: expected a matrix", [] { return qr(ones({3})).q; });
  refuses("solve: the right-hand side f32[2] does not fit", [] { return solve(eye(3), ones({2})); });
  refuses("svd: the size of the matrices varies", [] { return svd(masked_select(eye(3), arange(3) > 0)).s; });
}
