// Linear regressors. One pass compresses the data to at most as many rows as it has columns, and each solver
// works on those.

#include <fmt/core.h>

#include <cmath>

#include "core/host.h"
#include "core/validation.h"
#include "numeric/statistics.h"
#include "weft/ml/linear.h"
#include "weft/ops.h"

namespace weft::ml {
namespace {

Traits regressor(bool is_multi_output = true) {
  return {.task = Task::regression,
          .methods = {Method::predict},
          .takes_sample_weight = true,
          .is_multi_output = is_multi_output};
}

struct LeastSquares {
  LeastSquares(const Samples& samples, bool fit_intercept, const JitOptions& options)
      : samples(samples), weight(total_weight(samples.weights, samples.rows())) {
    const Tensor y = samples.y.reshape({samples.rows(), samples.y.size() / samples.rows()});
    const auto center_of = [&](const Tensor& data) {
      return fit_intercept ? column_means(data, samples.weights, options) : Vector(data.shape()[1]);
    };
    Vector center = x_center = center_of(samples.x);
    y_center = center_of(y);
    center.insert(center.end(), y_center.begin(), y_center.end());
    const Matrix both = compress_rows({samples.x, y}, center, samples.weights, options);
    x = both.column_range(0, samples.features());
    targets = both.column_range(samples.features(), both.columns).transposed();
  }

  /// The coefficients for which the inverse of each singular value is replaced by `filter` of it.
  Matrix solve(const Svd& svd, const std::function<double(double)>& filter) const {
    Matrix along = targets * svd.left.transposed();
    for (int64_t i = 0; i < along.rows; ++i)
      for (int64_t j = 0; j < along.columns; ++j) along(i, j) *= filter(svd.values[j]);
    return along * svd.right;
  }

  /// The coefficients and the intercepts, in the shapes that go with `y`.
  std::pair<Tensor, Tensor> model(const Matrix& coef) const {
    Vector intercept = y_center;
    add_scaled(intercept, -1, coef * x_center);
    const Tensor slopes = coef.tensor(samples.x.dtype()), offsets = tensor_of(intercept, samples.x.dtype());
    if (samples.y.rank() == 2) return {slopes, offsets};
    return {slopes.reshape({coef.columns}), offsets.reshape({})};
  }

  const Samples& samples;
  double weight;
  Vector x_center, y_center;
  Matrix x;
  Matrix targets;  ///< one in each row
};

/// Minimises |y - Xw|² / 2 + l1 |w|₁ + l2 |w|² / 2 for one target.
struct Descent {
  /// Returns whether it converged.
  bool run(const ElasticNetOptions& options) {
    Vector norms(features.rows);
    for (int64_t j = 0; j < features.rows; ++j) norms[j] = dot(features.row(j), features.row(j));
    while (iterations < options.max_iter) {
      ++iterations;
      double largest = 0, largest_change = 0;
      for (int64_t j = 0; j < features.rows; ++j) {
        if (norms[j] == 0) continue;
        const double pull = dot(features.row(j), residual) + norms[j] * w[j];
        const double next =
            options.positive && pull < 0 ? 0 : (pull - std::clamp(pull, -l1, l1)) / (norms[j] + l2);
        if (next != w[j]) add_scaled(residual, w[j] - next, features.row(j));
        largest_change = std::max(largest_change, std::abs(next - w[j]));
        largest = std::max(largest, std::abs(w[j] = next));
      }
      const bool has_settled = largest_change <= options.tol * largest || iterations == options.max_iter;
      if (has_settled && duality_gap(options.positive) <= options.tol * dot(y, y)) return true;
    }
    return false;
  }

  double duality_gap(bool is_positive) const {
    Vector pulls = features * residual;
    add_scaled(pulls, -l2, w);
    double strongest = 0, l1_norm = 0;
    for (size_t j = 0; j < w.size(); ++j) {
      if (is_positive && w[j] == 0) pulls[j] = std::max(pulls[j], 0.0);
      strongest = std::max(strongest, is_positive ? pulls[j] : std::abs(pulls[j]));
      l1_norm += std::abs(w[j]);
    }
    if (l1 == 0) return dot(pulls, pulls) / (l2 > 0 ? 2 * l2 : 1);
    // The residual, shrunk until it is feasible, is the dual point.
    const double shrink = strongest > l1 ? l1 / strongest : 1;
    return (1 + shrink * shrink) / 2 * (dot(residual, residual) + l2 * dot(w, w)) + l1 * l1_norm -
           shrink * dot(residual, y);
  }

  const Matrix& features;  ///< one in each row
  std::span<const double> y;
  std::span<double> w;
  double l1, l2;
  Vector residual{y.begin(), y.end()};
  int64_t iterations = 0;
};

}  // namespace

Traits LinearRegression::traits() const { return regressor(); }

void LinearRegression::learn(const Samples& samples) {
  require(options_.tol >= 0, "tol must not be negative");
  const LeastSquares problem(samples, options_.fit_intercept, jit_options());
  const Svd svd = singular_value_decomposition(problem.x);
  const double cutoff = svd.values[0] * std::max(options_.tol, 16 * epsilon_of(f64));
  rank_ = std::ranges::count_if(svd.values, [&](double value) { return value > cutoff; });
  std::tie(coef_, intercept_) =
      problem.model(problem.solve(svd, [&](double value) { return value > cutoff ? 1 / value : 0; }));
}

void LinearRegression::members(Archive& archive) {
  LinearModel::members(archive("fit_intercept", options_.fit_intercept)("tol", options_.tol)("rank", rank_));
}

Traits Ridge::traits() const { return regressor(); }

void Ridge::learn(const Samples& samples) {
  require(options_.alpha >= 0, "alpha must not be negative");
  const LeastSquares problem(samples, options_.fit_intercept, jit_options());
  const Svd svd = singular_value_decomposition(problem.x);
  const double cutoff = svd.values[0] * 16 * epsilon_of(f64);
  const auto filter = [&](double value) {
    return value > cutoff ? value / (value * value + options_.alpha) : 0;
  };
  std::tie(coef_, intercept_) = problem.model(problem.solve(svd, filter));
}

void Ridge::members(Archive& archive) {
  LinearModel::members(archive("alpha", options_.alpha)("fit_intercept", options_.fit_intercept));
}

Traits CoordinateDescent::traits() const { return regressor(); }

void CoordinateDescent::learn(const Samples& samples) {
  require(options_.alpha >= 0 && options_.tol >= 0, "alpha and tol must not be negative");
  require(options_.l1_ratio >= 0 && options_.l1_ratio <= 1, "l1_ratio must be from 0 to 1");
  require(options_.max_iter >= 1, "max_iter must be positive");
  const LeastSquares problem(samples, options_.fit_intercept, jit_options());
  const Matrix features = problem.x.transposed();
  const double strength = options_.alpha * problem.weight;
  Matrix coef(problem.targets.rows, features.rows);
  n_iter_ = 0;
  for (int64_t target = 0; target < coef.rows; ++target) {
    Descent descent{features, problem.targets.row(target), coef.row(target), strength * options_.l1_ratio,
                    strength * (1 - options_.l1_ratio)};
    if (!descent.run(options_))
      report_no_convergence(
          fmt::format("after {} iterations the duality gap is {:.3g}, above {:.3g}; raise max_iter or alpha, "
                      "or scale the features",
                      descent.iterations, descent.duality_gap(options_.positive),
                      options_.tol * dot(descent.y, descent.y)));
    n_iter_ = std::max(n_iter_, descent.iterations);
  }
  std::tie(coef_, intercept_) = problem.model(coef);
}

void CoordinateDescent::members(Archive& archive) {
  archive("alpha", options_.alpha)("l1_ratio", options_.l1_ratio)("fit_intercept", options_.fit_intercept);
  LinearModel::members(
      archive("max_iter", options_.max_iter)("tol", options_.tol)("positive", options_.positive));
}

Traits BayesianRidge::traits() const { return regressor(/*is_multi_output=*/false); }

void BayesianRidge::learn(const Samples& samples) {
  const BayesianRidgeOptions& o = options_;
  require(o.max_iter >= 1 && o.tol > 0 && o.lambda_init > 0 && o.alpha_init.value_or(1) > 0,
          "max_iter, tol, alpha_init and lambda_init must be positive");
  require(std::min({o.alpha_1, o.alpha_2, o.lambda_1, o.lambda_2}) >= 0,
          "the priors' parameters must not be negative");
  const LeastSquares problem(samples, o.fit_intercept, jit_options());
  const Svd svd = singular_value_decomposition(problem.x);
  const auto posterior_mean = [&] {
    return problem.solve(svd, [&](double value) { return value / (value * value + lambda_ / alpha_); });
  };
  const double variance =
      column_moments(samples.y.reshape({samples.rows(), 1}), samples.weights, jit_options()).variance[0];
  alpha_ = o.alpha_init.value_or(1 / (variance + epsilon_of(f64)));
  lambda_ = o.lambda_init;

  Vector previous;
  double change = std::numeric_limits<double>::infinity();
  for (n_iter_ = 0; n_iter_ < o.max_iter && !(change < o.tol); ++n_iter_) {
    const Vector coef = posterior_mean().data;
    double determined = 0;  // how many directions the data determines
    for (const double value : svd.values) determined += value * value / (lambda_ / alpha_ + value * value);
    lambda_ = (determined + 2 * o.lambda_1) / (dot(coef, coef) + 2 * o.lambda_2);
    alpha_ = (problem.weight - determined + 2 * o.alpha_1) /
             (squared_distance(problem.x * coef, problem.targets.data) + 2 * o.alpha_2);
    if (!previous.empty()) change = 0;
    for (size_t j = 0; j < previous.size(); ++j) change += std::abs(coef[j] - previous[j]);
    previous = coef;
  }
  if (!(change < o.tol))
    report_no_convergence(fmt::format(
        "after {} iterations the coefficients still change by {:.3g}; raise max_iter", n_iter_, change));
  std::tie(coef_, intercept_) = problem.model(posterior_mean());

  Vector variances;
  for (const double value : svd.values) variances.push_back(1 / (alpha_ * value * value + lambda_));
  center_ = tensor_of(problem.x_center, dtype());
  axes_ = svd.right.tensor(dtype());
  axis_variances_ = tensor_of(variances, dtype());
}

Value BayesianRidge::predict_std(const Value& x) const {
  const Value centered = checked_input(*this, x) - center_, along = matmul(centered, transpose(axes_));
  Value variance = 1 / alpha_ + sum(square(along) * axis_variances_, 1);
  // With fewer samples than features, the other directions keep their prior.
  if (axes_.shape()[0] < n_features_in())
    variance += sum(square(centered - matmul(along, axes_)), 1) / lambda_;
  return sqrt(variance);
}

Tensor BayesianRidge::predict_std(const Table& x) const {
  return run_rows("std", x, [&](const Value& rows) { return std::vector{predict_std(rows)}; })[0];
}

void BayesianRidge::members(Archive& archive) {
  BayesianRidgeOptions& o = options_;
  archive("max_iter", o.max_iter)("tol", o.tol)("alpha_1", o.alpha_1)("alpha_2", o.alpha_2)("lambda_1",
                                                                                            o.lambda_1);
  archive("lambda_2", o.lambda_2)("alpha_init", o.alpha_init)("lambda_init", o.lambda_init);
  archive("fit_intercept", o.fit_intercept)("alpha", alpha_)("lambda", lambda_);
  LinearModel::members(archive("center", center_)("axes", axes_)("axis_variances", axis_variances_));
}

}  // namespace weft::ml
