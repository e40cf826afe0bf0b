#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/host.h"
#include "numeric/geometry.h"
#include "numeric/statistics.h"
#include "weft/ml/decomposition.h"
#include "weft/ops.h"

namespace weft::ml {

Traits PCA::traits() const {
  return {.methods = {Method::transform, Method::inverse_transform, Method::score_samples}, .min_samples = 2};
}

void PCA::learn(const Samples& samples) {
  const int64_t most = std::min(samples.rows(), samples.features());
  int64_t count = options_.n_components.value_or(most);
  const std::optional<double> share = options_.variance_share;
  require(count >= 1 && count <= most,
          fmt::format("n_components is {}, but must be from 1 to {}", count, most));
  require(!share || (*share > 0 && *share < 1 && !options_.n_components),
          "variance_share must be between 0 and 1, and takes the place of n_components");
  const Vector mean = column_means(samples.x, {}, jit_options());
  auto [axes, total] = principal_axes(samples.x, mean, count, jit_options());
  fix_signs(axes.vectors);

  Vector variances, ratios, singular_values;
  double explained = 0;
  for (double value : axes.values) {
    if (share && explained > *share * total) break;
    explained += value = std::max(value, 0.0);
    variances.push_back(value / (samples.rows() - 1));
    ratios.push_back(total > 0 ? value / total : 0);
    singular_values.push_back(std::sqrt(value));
  }
  count = std::ssize(variances);
  components_ = axes.vectors.row_range(0, count).tensor(dtype());
  mean_ = tensor_of(mean, dtype());
  explained_variance_ = tensor_of(variances, dtype());
  explained_variance_ratio_ = tensor_of(ratios, dtype());
  singular_values_ = tensor_of(singular_values, dtype());
  noise_variance_ =
      count == most ? 0 : std::max(total - explained, 0.0) / (samples.rows() - 1) / (most - count);
}

Value PCA::apply(Method method, const Value& x) const {
  const Value spreads = maximum(sqrt(explained_variance_), epsilon_of(dtype()));
  if (method == Method::inverse_transform)
    return matmul(options_.whiten ? x * spreads : x, components_) + mean_;
  const Value centered = x - mean_, along = matmul(centered, transpose(components_));
  if (method == Method::transform) return options_.whiten ? along / spreads : along;

  const int64_t others = n_features_in() - n_components();
  require(others == 0 || noise_variance_ > 0,
          "the other axes have no variance, so there is no likelihood; use fewer components");
  Value cost = power_sum(along / spreads, 1) + 2 * sum(log(spreads)) +
               n_features_in() * std::log(2 * std::numbers::pi);
  if (others > 0)
    cost += power_sum(centered - matmul(along, components_), 1) / noise_variance_ +
            others * std::log(noise_variance_);
  return cost / -2;
}

double PCA::score(const Table& x, const Table&) const {
  const Vector densities = to_doubles(score_samples(x));
  require(!densities.empty(), "x has no rows");
  return std::reduce(densities.begin(), densities.end()) / densities.size();
}

void PCA::members(Archive& archive) {
  archive("n_components", options_.n_components)("variance_share", options_.variance_share)("whiten",
                                                                                            options_.whiten);
  archive("components", components_)("mean", mean_)("explained_variance", explained_variance_);
  archive("explained_variance_ratio", explained_variance_ratio_)("singular_values", singular_values_);
  archive("noise_variance", noise_variance_);
}

Value KernelPCA::kernel(const Value& a, const Tensor& rows) const {
  const double gamma = options_.gamma.value_or(1.0 / n_features_in());
  const Geometry geometry(rows);
  const Value b = constant(rows);
  const auto products = [](const Value& left, const Value& right) { return matmul(left, transpose(right)); };
  const auto unit = [](const Value& x) {
    const Value norms = unsqueeze(sqrt(power_sum(x, 1)), 1);
    return x / where(norms > 0, norms, 1);
  };
  switch (options_.kernel) {
    case Kernel::poly: return pow(gamma * products(a, b) + options_.coef0, options_.degree);
    case Kernel::rbf: return exp(-gamma * Geometry().squared_distances(a, b));
    case Kernel::sigmoid: return tanh(gamma * products(a, b) + options_.coef0);
    case Kernel::cosine: return products(unit(a), unit(b));
    default: return products(geometry.shift(a), geometry.shift(b));  // centering the kernel cancels the shift
  }
}

void KernelPCA::learn(const Samples& samples) {
  const int64_t rows = samples.rows(), count = std::min(options_.n_components.value_or(rows), rows);
  require(count >= 1 && options_.gamma.value_or(0) >= 0 && options_.degree >= 0,
          "n_components must be positive, and gamma and degree not negative");
  const Tensor wide = as_type(samples.x, f64);
  Matrix centered(evaluate([&] { return kernel(constant(wide), wide); }, jit_options()));
  const Vector means = centered * Vector(rows, 1.0 / rows);
  const double grand_mean = std::reduce(means.begin(), means.end()) / rows;
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < rows; ++j) centered(i, j) += grand_mean - (means[i] + means[j]);

  Spectrum spectrum = leading_eigenpairs(centered, count);
  fix_signs(spectrum.vectors);
  const double largest = spectrum.values[0];
  require(largest > 0, "the kernel does not tell any rows apart");
  // scikit-learn's shares of the largest eigenvalue that rounding can explain, below zero and above it.
  const auto [below, above] = dtype() == f32 ? std::pair{5e-3, 2e-7} : std::pair{1e-5, 1e-12};
  require(spectrum.values.back() >= -below * largest,
          "the kernel is not positive semi-definite on this data; ask for fewer components, or take another");
  for (double& value : spectrum.values)
    if (value < above * largest) value = 0;
  if (options_.remove_zero_eig || !options_.n_components) std::erase(spectrum.values, 0.0);
  rows_ = samples.x.clone();
  kernel_means_ = tensor_of(means, dtype());
  eigenvalues_ = tensor_of(spectrum.values, dtype());
  eigenvectors_ = spectrum.vectors.row_range(0, std::ssize(spectrum.values)).transposed().tensor(dtype());
}

Value KernelPCA::apply(Method, const Value& x) const {
  const Value similarities = kernel(x, rows_) - kernel_means_;
  return matmul(similarities - mean(similarities, 1, true), eigenvectors_) *
         where(eigenvalues_ > 0, rsqrt(eigenvalues_), 0);
}

void KernelPCA::members(Archive& archive) {
  KernelPCAOptions& o = options_;
  archive("n_components", o.n_components)("kernel", o.kernel)("gamma", o.gamma)("degree", o.degree)("coef0",
                                                                                                    o.coef0);
  archive("remove_zero_eig", o.remove_zero_eig)("rows", rows_)("kernel_means", kernel_means_);
  archive("eigenvalues", eigenvalues_)("eigenvectors", eigenvectors_);
  if (!is_fitted()) return;
  require(rows_.dtype() == dtype() && rows_.rank() == 2 && rows_.size() > 0 &&
              rows_.shape()[1] == n_features_in(),
          "its rows are damaged");
}

}  // namespace weft::ml
