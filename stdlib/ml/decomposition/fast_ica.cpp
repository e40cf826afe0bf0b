#include <fmt/core.h>

#include "core/host.h"
#include "numeric/blocks.h"
#include "numeric/statistics.h"
#include "weft/data/random.h"
#include "weft/ml/decomposition.h"
#include "weft/ops.h"

namespace weft::ml {
namespace {

/// The nearest matrix with orthonormal rows.
Matrix decorrelated(const Matrix& unmixing) {
  const Svd svd = singular_value_decomposition(unmixing);
  return svd.left.transposed() * svd.right;
}

/// How many singular values stand out from rounding. Each column was rounded at its own scale, so a direction
/// among small columns is exact beside large ones.
int64_t rank_of(const Svd& svd, DType dtype) {
  const int64_t count = std::ssize(svd.values), width = svd.right.columns;
  Vector squared_norms(width);
  for (int64_t i = 0; i < count; ++i)
    for (int64_t j = 0; j < width; ++j) squared_norms[j] += std::pow(svd.values[i] * svd.right(i, j), 2);
  for (int64_t i = 0; i < count; ++i) {
    double squared_scale = 0;
    for (int64_t j = 0; j < width; ++j) squared_scale += squared_norms[j] * std::pow(svd.right(i, j), 2);
    const double rounding =
        std::max(epsilon_of(dtype) * std::sqrt(squared_scale), epsilon_of(f64) * svd.values[0]);
    if (svd.values[i] <= 16 * rounding) return i;
  }
  return count;
}

Matrix pseudo_inverse(const Matrix& a) {
  Svd svd = singular_value_decomposition(a);
  for (int64_t i = 0; i < svd.left.rows; ++i)
    scale(svd.left.row(i), svd.values[i] > 0 ? 1 / svd.values[i] : 0);
  return svd.right.transposed() * svd.left;
}

/// The first and the second derivative of the contrast.
std::pair<Value, Value> derivatives(Contrast contrast, const Value& u) {
  if (contrast == Contrast::cube) return {u * square(u), 3 * square(u)};
  if (contrast == Contrast::exp) {
    const Value bell = exp(square(u) / -2);
    return {u * bell, (1 - square(u)) * bell};
  }
  const Value slope = tanh(u);
  return {slope, 1 - square(slope)};
}

}  // namespace

void FastICA::learn(const Samples& samples) {
  const FastICAOptions& o = options_;
  const int64_t rows = samples.rows(), width = samples.features();
  const bool whitens = o.whiten != Whiten::none;
  if (!whitens && o.n_components.value_or(width) != width) warn("without whitening, n_components is ignored");
  const int64_t count = whitens ? o.n_components.value_or(std::min(rows, width)) : width;
  require(count >= 1 && count <= std::min(rows, width),
          fmt::format("n_components must be from 1 to {}", std::min(rows, width)));
  require(o.max_iter >= 1 && o.tol >= 0, "max_iter must be positive, and tol not negative");
  require(o.w_init.size() == 0 || o.w_init.shape() == Shape{count, count},
          fmt::format("w_init must be [{0},{0}]", count));

  const Vector mean = whitens ? column_means(samples.x, {}, jit_options()) : Vector(width);
  Matrix whitening(count, width);
  Tensor white = samples.x;
  if (whitens) {
    const Svd svd = singular_value_decomposition(compress_rows({samples.x}, mean, {}, jit_options()));
    const int64_t rank = rank_of(svd, dtype());
    require(count <= rank,
            fmt::format("x varies in only {} directions, so n_components cannot be {}", rank, count));
    for (int64_t i = 0; i < count; ++i)
      add_scaled(whitening.row(i), (svd.right(i, 0) < 0 ? -1 : 1) * std::sqrt(rows) / svd.values[i],
                 svd.right.row(i));
    const auto whiten = [&](Value x) {
      return matmul(x - tensor_of(mean, dtype()), whitening.transposed().tensor(dtype()));
    };
    white = jit(whiten, jit_options())(samples.x);
  }

  const auto moments = [&](const BlockPass::Block& block) -> BlockPass::Results<Value> {
    const auto [first, second] = derivatives(o.fun, matmul(block.parameters[0], transpose(block.data[0])));
    return {{matmul(first * block.weights, block.data[0]), sum(second * block.weights, 1)}};
  };
  BlockPass pass({white}, {}, BlockPass::rows_in_cache(3 * count, dtype()), moments, jit_options());
  Matrix unmixing(count, count);
  data::Random random(o.random_state);
  for (double& element : unmixing.data) element = random.normal();
  unmixing = decorrelated(o.w_init.size() > 0 ? Matrix(o.w_init) : unmixing);
  double turn = std::numeric_limits<double>::infinity();
  for (n_iter_ = 0; n_iter_ < o.max_iter && !(turn < o.tol); ++n_iter_) {
    const std::vector<Tensor> sums = pass.run({unmixing.tensor(dtype())}).sums;
    Matrix next(sums[0]);
    for (int64_t i = 0; i < count; ++i) add_scaled(next.row(i), -sums[1].data<double>()[i], unmixing.row(i));
    next = decorrelated(next);
    turn = 0;
    for (int64_t i = 0; i < count; ++i)
      turn = std::max(turn, std::abs(std::abs(dot(next.row(i), unmixing.row(i))) - 1));
    unmixing = std::move(next);
  }
  if (!(turn < o.tol))
    report_no_convergence(
        fmt::format("the components still turn after {} iterations; raise max_iter or tol", n_iter_));

  Matrix components = whitens ? unmixing * whitening : unmixing;
  if (o.whiten == Whiten::arbitrary_variance) scale(components.data, 1 / std::sqrt(rows));
  components_ = components.tensor(dtype());
  mixing_ = pseudo_inverse(components).tensor(dtype());
  mean_ = tensor_of(mean, dtype());
}

Value FastICA::apply(Method method, const Value& x) const {
  return method == Method::transform ? matmul(x - mean_, transpose(components_))
                                     : matmul(x, transpose(mixing_)) + mean_;
}

void FastICA::members(Archive& archive) {
  FastICAOptions& o = options_;
  archive("n_components", o.n_components)("whiten", o.whiten)("fun", o.fun)("max_iter", o.max_iter)("tol",
                                                                                                    o.tol);
  archive("w_init", o.w_init)("random_state", o.random_state);
  archive("components", components_)("mixing", mixing_)("mean", mean_)("n_iter", n_iter_);
}

}  // namespace weft::ml
