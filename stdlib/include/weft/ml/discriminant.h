#pragma once

#include "weft/ml/linear.h"

namespace weft::ml {

/// For `LinearDiscriminantAnalysis`.
struct LinearDiscriminantAnalysisOptions {
  /// One for each class; by default their shares of the samples.
  std::vector<double> priors;
  /// The most columns of `transform`; by default, and at most, min(classes - 1, features).
  std::optional<int64_t> n_components;
  /// Directions in which the standardised classes spread less than this are ignored.
  double tol = 1e-4;
};

/// Gaussian classes with one covariance. `transform` projects onto the directions that best separate them.
class LinearDiscriminantAnalysis : public Model<LinearDiscriminantAnalysis, LinearModel> {
 public:
  static constexpr std::string_view type_name = "LinearDiscriminantAnalysis";
  explicit LinearDiscriminantAnalysis(LinearDiscriminantAnalysisOptions options = {})
      : options_(std::move(options)) {}
  Traits traits() const override;

  /// [classes, features].
  const Tensor& means() const { return fitted(means_); }
  /// Those of the options, or else the classes' shares of the rows.
  const Tensor& priors() const { return fitted(priors_); }
  /// A column for each of `transform`.
  const Tensor& scalings() const { return fitted(scalings_); }
  /// For each column of `transform`, its share of the variance between the classes.
  const Tensor& explained_variance_ratio() const { return fitted(explained_variance_ratio_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  LinearDiscriminantAnalysisOptions options_;
  Tensor means_, priors_, center_, scalings_, explained_variance_ratio_;
};

/// For `QuadraticDiscriminantAnalysis`.
struct QuadraticDiscriminantAnalysisOptions {
  /// One for each class; by default their shares of the samples.
  std::vector<double> priors;
  /// The share of the identity in each covariance.
  double reg_param = 0;
  /// A covariance with an eigenvalue this small is refused as singular.
  double tol = 1e-4;
};

/// Gaussian classes with a covariance each.
class QuadraticDiscriminantAnalysis : public Model<QuadraticDiscriminantAnalysis> {
 public:
  static constexpr std::string_view type_name = "QuadraticDiscriminantAnalysis";
  explicit QuadraticDiscriminantAnalysis(QuadraticDiscriminantAnalysisOptions options = {})
      : options_(std::move(options)) {}
  Traits traits() const override;

  /// [classes, features].
  const Tensor& means() const { return fitted(means_); }
  /// Those of the options, or else the classes' shares of the rows.
  const Tensor& priors() const { return fitted(priors_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  int64_t block_rows() const override { return 512; }

  QuadraticDiscriminantAnalysisOptions options_;
  Tensor means_, priors_, whitenings_, offsets_;
};

}  // namespace weft::ml
