#pragma once

#include "weft/ml/class_weight.h"
#include "weft/ml/estimator.h"

namespace weft::ml {

/// Predicts from `matmul(x, transpose(coef)) + intercept`.
class LinearModel : public Estimator {
 public:
  /// A vector for a regressor of one target. Otherwise a row for each target or class, or one for two
  /// classes.
  const Tensor& coef() const { return fitted(coef_); }
  /// A scalar where `coef` is a vector, and else one for each of its rows.
  const Tensor& intercept() const { return fitted(intercept_); }
  /// The most iterations that a target took, or 0 for a direct solver.
  int64_t n_iter() const { return fitted(n_iter_); }

 protected:
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  Tensor coef_, intercept_;  ///< of `dtype()`, for `learn` to set
  int64_t n_iter_ = 0;       ///< for an iterative `learn` to set
};

/// For `LinearRegression`.
struct LinearRegressionOptions {
  bool fit_intercept = true;  ///< otherwise the intercept is 0
  /// Singular values below this share of the largest count as zero.
  double tol = 1e-6;
};

/// Least squares. For collinear features it gives the solution of the least norm.
class LinearRegression : public Model<LinearRegression, LinearModel> {
 public:
  static constexpr std::string_view type_name = "LinearRegression";
  explicit LinearRegression(LinearRegressionOptions options = {}) : options_(options) {}
  Traits traits() const override;
  /// How many singular values of `x`, centred if there is an intercept, were above the cut-off of `tol`.
  int64_t rank() const { return fitted(rank_); }

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  LinearRegressionOptions options_;
  int64_t rank_ = 0;
};

/// For `Ridge`.
struct RidgeOptions {
  double alpha = 1;           ///< the strength of the penalty; not negative
  bool fit_intercept = true;  ///< otherwise it is 0; it is not penalised
};

/// Minimises |y - Xw|² + alpha |w|².
class Ridge : public Model<Ridge, LinearModel> {
 public:
  static constexpr std::string_view type_name = "Ridge";
  explicit Ridge(RidgeOptions options = {}) : options_(options) {}
  Traits traits() const override;

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  RidgeOptions options_;
};

/// For `ElasticNet`.
struct ElasticNetOptions {
  double alpha = 1, l1_ratio = 0.5;  ///< the strength of the penalty, and the L1 part's share of it
  bool fit_intercept = true;         ///< otherwise it is 0; it is not penalised
  int64_t max_iter = 1000;           ///< the most passes over the features, for each target
  /// The duality gap at which it stops, as a share of |y|².
  double tol = 1e-4;
  /// Whether no coefficient may be negative.
  bool positive = false;
};

/// Minimises |y - Xw|² / 2n + alpha (l1_ratio |w|₁ + (1 - l1_ratio) |w|² / 2) by coordinate descent.
class CoordinateDescent : public LinearModel {
 public:
  Traits traits() const override;

 protected:
  explicit CoordinateDescent(ElasticNetOptions options) : options_(options) {}

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  ElasticNetOptions options_;
};

/// Least squares with an L1 and an L2 penalty, as `CoordinateDescent` gives it. Each target is fitted alone.
class ElasticNet : public Model<ElasticNet, CoordinateDescent> {
 public:
  static constexpr std::string_view type_name = "ElasticNet";
  explicit ElasticNet(ElasticNetOptions options = {}) : Model(options) {}
};

/// For `Lasso`.
struct LassoOptions {
  double alpha = 1;           ///< it minimises |y - Xw|² / 2n + alpha |w|₁
  bool fit_intercept = true;  ///< otherwise it is 0; it is not penalised
  int64_t max_iter = 1000;    ///< the most passes over the features, for each target
  double tol = 1e-4;          ///< the duality gap at which it stops, as a share of |y|²
  bool positive = false;      ///< whether no coefficient may be negative
};

/// An `ElasticNet` with only the L1 penalty.
class Lasso : public Model<Lasso, CoordinateDescent> {
 public:
  static constexpr std::string_view type_name = "Lasso";
  explicit Lasso(LassoOptions options = {})
      : Model(ElasticNetOptions{options.alpha, 1, options.fit_intercept, options.max_iter, options.tol,
                                options.positive}) {}
};

/// For `BayesianRidge`.
struct BayesianRidgeOptions {
  int64_t max_iter = 300;  ///< the most updates of the two precisions
  double tol = 1e-3;       ///< it stops when the coefficients change by less, in the L1 norm
  /// The shapes and rates of the gamma priors on the precisions of the noise and of the weights.
  double alpha_1 = 1e-6, alpha_2 = 1e-6, lambda_1 = 1e-6, lambda_2 = 1e-6;
  /// By default the inverse of the variance of `y`.
  std::optional<double> alpha_init;
  double lambda_init = 1;     ///< the first precision of the weights; positive
  bool fit_intercept = true;  ///< otherwise the intercept is 0
};

/// Ridge regression whose penalty maximises the evidence.
class BayesianRidge : public Model<BayesianRidge, LinearModel> {
 public:
  static constexpr std::string_view type_name = "BayesianRidge";
  explicit BayesianRidge(BayesianRidgeOptions options = {}) : options_(options) {}
  Traits traits() const override;

  /// The precision of the noise.
  double alpha() const { return fitted(alpha_); }
  /// The precision of the weights.
  double lambda() const { return fitted(lambda_); }
  /// The standard deviation of each prediction.
  Tensor predict_std(const Table& x) const;
  Value predict_std(const Value& x) const;

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  BayesianRidgeOptions options_;
  double alpha_ = 0, lambda_ = 0;
  Tensor center_, axes_, axis_variances_;
};

/// For `LogisticRegression`.
struct LogisticRegressionOptions {
  /// The inverse of the penalty's strength. Infinity means no penalty.
  double C = 1;
  /// 0 is the L2 penalty, and 1 the L1 penalty.
  double l1_ratio = 0;
  /// It stops when no derivative of the mean loss by a standardised coefficient is larger.
  double tol = 1e-4;
  bool fit_intercept = true;  ///< otherwise it is 0; it is not penalised
  ClassWeight class_weight;   ///< multiplies `sample_weight`
  int64_t max_iter = 100;     ///< the most steps of L-BFGS
};

/// Logistic regression, multinomial for more than two classes, by L-BFGS.
class LogisticRegression : public Model<LogisticRegression, LinearModel> {
 public:
  static constexpr std::string_view type_name = "LogisticRegression";
  explicit LogisticRegression(LogisticRegressionOptions options = {}) : options_(std::move(options)) {}
  Traits traits() const override;

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  LogisticRegressionOptions options_;
};

/// For `LinearSVC`.
struct LinearSVCOptions {
  /// As for `LogisticRegression`.
  double tol = 1e-4, C = 1;
  bool fit_intercept = true;  ///< otherwise the intercept is 0
  /// The intercept is penalised like the coefficient of a constant feature of this size.
  double intercept_scaling = 1;
  /// With more than two classes, a class's factor applies only where it is set against the rest.
  ClassWeight class_weight;
  int64_t max_iter = 1000;  ///< the most steps of L-BFGS, for all classes together
};

/// A support vector machine with the squared hinge loss and the L2 penalty, of each class against the rest.
class LinearSVC : public Model<LinearSVC, LinearModel> {
 public:
  static constexpr std::string_view type_name = "LinearSVC";
  explicit LinearSVC(LinearSVCOptions options = {}) : options_(std::move(options)) {}
  Traits traits() const override;

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  LinearSVCOptions options_;
};

}  // namespace weft::ml
