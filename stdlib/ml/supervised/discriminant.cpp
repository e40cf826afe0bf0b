#include "weft/ml/discriminant.h"

#include "core/host.h"
#include "numeric/statistics.h"
#include "supervised/priors.h"
#include "supervised/scores.h"

namespace weft::ml {
namespace {

/// The rows of a map under which the deviations from the class means have the identity as their covariance.
Matrix within_class_whitening(const Samples& samples, const Matrix& means, double tol,
                              const JitOptions& options) {
  const int64_t width = samples.features();
  const Tensor deviations = samples.x.clone();
  const std::span<const int64_t> labels = samples.y.span<int64_t>();
  with_floats(deviations, [&](auto elements) {
    for (int64_t i = 0; i < samples.rows(); ++i)
      for (int64_t j = 0; j < width; ++j) elements[i * width + j] -= means(labels[i], j);
  });
  Matrix features = compress_rows({deviations}, Vector(width), {}, options).transposed();
  Vector norms(width);
  for (int64_t j = 0; j < width; ++j) {
    norms[j] = std::sqrt(dot(features.row(j), features.row(j)));
    scale(features.row(j), norms[j] > 0 ? 1 / norms[j] : 0);
  }
  const Svd svd = singular_value_decomposition(features);
  Matrix whitening =
      svd.left.row_range(0, std::ranges::count_if(svd.values, [&](double value) { return value > tol; }));
  for (int64_t i = 0; i < whitening.rows; ++i)
    for (int64_t j = 0; j < width; ++j)
      whitening(i, j) *= norms[j] > 0 ? std::sqrt(samples.rows()) / (norms[j] * svd.values[i]) : 0;
  return whitening;
}

}  // namespace

Traits LinearDiscriminantAnalysis::traits() const {
  return {.task = Task::classification,
          .methods = {Method::predict, Method::predict_proba, Method::decision_function, Method::transform},
          .min_classes = 2};
}

void LinearDiscriminantAnalysis::learn(const Samples& samples) {
  const int64_t classes = n_classes(), width = samples.features(), most = std::min(classes - 1, width);
  const int64_t wanted = options_.n_components.value_or(most);
  require(samples.rows() > classes, "fit needs more rows than there are classes");
  require(wanted >= 1 && wanted <= most, fmt::format("n_components must be from 1 to {}", most));
  require(options_.tol >= 0, "tol must not be negative");
  const Vector priors = class_priors(*this, samples, options_.priors);
  Matrix means(classes, width);
  const auto rows = rows_by_class(samples.y, classes);
  for (int64_t c = 0; c < classes; ++c)
    std::ranges::copy(column_means(take_rows(samples.x, rows[c]), {}, jit_options()), means.row(c).begin());
  const Matrix whitening = within_class_whitening(samples, means, options_.tol, jit_options());
  require(whitening.rows > 0, "no feature varies within a class");

  const Vector center = means.transposed() * priors;
  Matrix offsets = means;
  for (int64_t c = 0; c < classes; ++c) add_scaled(offsets.row(c), -1, center);
  Matrix between = offsets * whitening.transposed();
  for (int64_t c = 0; c < classes; ++c) scale(between.row(c), std::sqrt(priors[c]));
  const Svd svd = singular_value_decomposition(between);
  const int64_t rank =
      std::ranges::count_if(svd.values, [&](double value) { return value > options_.tol * svd.values[0]; });
  Matrix directions = svd.right.row_range(0, std::max<int64_t>(rank, 1)) * whitening;
  fix_signs(directions);

  const Matrix projected = offsets * directions.transposed();
  Matrix coef = projected * directions;
  Vector intercept = coef * center;
  for (int64_t c = 0; c < classes; ++c)
    intercept[c] = std::log(priors[c]) - dot(projected.row(c), projected.row(c)) / 2 - intercept[c];
  if (classes == 2) {
    add_scaled(coef.row(1), -1, coef.row(0));
    coef = coef.row_range(1, 2);
    intercept = {intercept[1] - intercept[0]};
  }
  Vector ratios(std::min(wanted, directions.rows));
  for (int64_t i = 0; i < std::min(std::ssize(ratios), rank); ++i)
    ratios[i] = svd.values[i] * svd.values[i] / dot(svd.values, svd.values);

  coef_ = coef.tensor(dtype());
  intercept_ = tensor_of(intercept, dtype());
  means_ = means.tensor(dtype());
  priors_ = tensor_of(priors, dtype());
  center_ = tensor_of(center, dtype());
  scalings_ = directions.row_range(0, std::ssize(ratios)).transposed().tensor(dtype());
  explained_variance_ratio_ = tensor_of(ratios, dtype());
}

Value LinearDiscriminantAnalysis::apply(Method method, const Value& x) const {
  return method == Method::transform ? matmul(x - center_, scalings_) : LinearModel::apply(method, x);
}

void LinearDiscriminantAnalysis::members(Archive& archive) {
  archive("given_priors", options_.priors)("n_components", options_.n_components)("tol", options_.tol);
  archive("means", means_)("priors", priors_)("center", center_)("scalings", scalings_);
  LinearModel::members(archive("explained_variance_ratio", explained_variance_ratio_));
}

Traits QuadraticDiscriminantAnalysis::traits() const {
  return {.task = Task::classification,
          .methods = {Method::predict, Method::predict_proba, Method::decision_function},
          .min_classes = 2};
}

void QuadraticDiscriminantAnalysis::learn(const Samples& samples) {
  require(options_.reg_param >= 0 && options_.reg_param <= 1, "reg_param must be from 0 to 1");
  require(options_.tol >= 0, "tol must not be negative");
  const int64_t width = samples.features();
  const Vector priors = class_priors(*this, samples, options_.priors);
  const auto rows = rows_by_class(samples.y, n_classes());
  Matrix means(n_classes(), width), whitenings(n_classes(), width * width);
  Vector offsets(n_classes());
  for (int64_t c = 0; c < n_classes(); ++c) {
    const std::string label = to_string(classes().get(c));
    require(rows[c].size() > 1, fmt::format("class {} has only one row, so it has no covariance", label));
    const Tensor x = take_rows(samples.x, rows[c]);
    const Vector mean = column_means(x, {}, jit_options());
    std::ranges::copy(mean, means.row(c).begin());
    Matrix compressed = compress_rows({x}, mean, {}, jit_options());
    compressed.data.resize((compressed.rows = width) * width);  // rows of zeros complete the basis
    const Svd svd = singular_value_decomposition(compressed);
    offsets[c] = std::log(priors[c]);
    for (int64_t i = 0; i < width; ++i) {
      const double variance =
          std::lerp(svd.values[i] * svd.values[i] / rows[c].size(), 1.0, options_.reg_param);
      if (!(variance > options_.tol))
        refuse(fmt::format(
            "the covariance of class {} is singular: features are collinear or constant; raise reg_param",
            label));
      offsets[c] -= std::log(variance) / 2;
      for (int64_t j = 0; j < width; ++j)
        whitenings(c, j * width + i) = svd.right(i, j) / std::sqrt(variance);
    }
  }
  means_ = means.tensor(dtype());
  priors_ = tensor_of(priors, dtype());
  whitenings_ = whitenings.tensor(dtype()).reshape({n_classes(), width, width});
  offsets_ = tensor_of(offsets, dtype());
}

Value QuadraticDiscriminantAnalysis::apply(Method method, const Value& x) const {
  Value scores = offsets_ - transpose(sum(square(matmul(x - unsqueeze(means_, 1), whitenings_)), 2)) / 2;
  if (n_classes() == 2) scores = select(scores, 1, 1) - select(scores, 1, 0);
  return method == Method::predict         ? best_class(scores)
         : method == Method::predict_proba ? probabilities_of(scores)
                                           : scores;
}

void QuadraticDiscriminantAnalysis::members(Archive& archive) {
  archive("given_priors", options_.priors)("reg_param", options_.reg_param)("tol", options_.tol);
  archive("means", means_)("priors", priors_)("whitenings", whitenings_)("offsets", offsets_);
}

}  // namespace weft::ml
