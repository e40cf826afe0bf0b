#pragma once

#include "weft/ml/estimator.h"

namespace weft::ml {

/// Predicts from `matmul(x, transpose(coef)) + intercept`.
class LinearModel : public Estimator {
 public:
  /// A vector for a regressor of one target. Otherwise a row for each target or class, or one for two
  /// classes.
  const Tensor& coef() const { return fitted(coef_); }
  const Tensor& intercept() const { return fitted(intercept_); }
  /// The most iterations that a target took, or 0 for a direct solver.
  int64_t n_iter() const { return fitted(n_iter_); }

 protected:
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  Tensor coef_, intercept_;
  int64_t n_iter_ = 0;
};

struct LinearRegressionOptions {
  bool fit_intercept = true;
  /// Singular values below this share of the largest count as zero.
  double tol = 1e-6;
};

/// Least squares. For collinear features it gives the solution of the least norm.
class LinearRegression : public Model<LinearRegression, LinearModel> {
 public:
  static constexpr std::string_view type_name = "LinearRegression";
  explicit LinearRegression(LinearRegressionOptions options = {}) : options_(options) {}
  Traits traits() const override;
  int64_t rank() const { return fitted(rank_); }

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  LinearRegressionOptions options_;
  int64_t rank_ = 0;
};

struct RidgeOptions {
  double alpha = 1;
  bool fit_intercept = true;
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

struct ElasticNetOptions {
  double alpha = 1, l1_ratio = 0.5;
  bool fit_intercept = true;
  int64_t max_iter = 1000;
  /// The duality gap at which it stops, as a share of |y|².
  double tol = 1e-4;
  /// Whether no coefficient may be negative.
  bool positive = false;
};

/// Minimises |y - Xw|² / 2n + alpha (l1_ratio |w|₁ + (1 - l1_ratio) |w|² / 2) by coordinate descent.
class CoordinateDescent : public LinearModel {
 public:
  explicit CoordinateDescent(ElasticNetOptions options) : options_(options) {}
  Traits traits() const override;

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  ElasticNetOptions options_;
};

class ElasticNet : public Model<ElasticNet, CoordinateDescent> {
 public:
  static constexpr std::string_view type_name = "ElasticNet";
  explicit ElasticNet(ElasticNetOptions options = {}) : Model(options) {}
};

struct LassoOptions {
  double alpha = 1;
  bool fit_intercept = true;
  int64_t max_iter = 1000;
  double tol = 1e-4;
  bool positive = false;
};

/// An `ElasticNet` with only the L1 penalty.
class Lasso : public Model<Lasso, CoordinateDescent> {
 public:
  static constexpr std::string_view type_name = "Lasso";
  explicit Lasso(LassoOptions options = {})
      : Model(ElasticNetOptions{options.alpha, 1, options.fit_intercept, options.max_iter, options.tol,
                                options.positive}) {}
};

struct BayesianRidgeOptions {
  int64_t max_iter = 300;
  double tol = 1e-3;
  /// The shapes and rates of the gamma priors on the precisions of the noise and of the weights.
  double alpha_1 = 1e-6, alpha_2 = 1e-6, lambda_1 = 1e-6, lambda_2 = 1e-6;
  /// By default the inverse of the variance of `y`.
  std::optional<double> alpha_init;
  double lambda_init = 1;
  bool fit_intercept = true;
};

/// Ridge regression whose penalty maximises the evidence.
class BayesianRidge : public Model<BayesianRidge, LinearModel> {
 public:
  static constexpr std::string_view type_name = "BayesianRidge";
  explicit BayesianRidge(BayesianRidgeOptions options = {}) : options_(options) {}
  Traits traits() const override;

  /// The precisions of the noise and of the weights.
  double alpha() const { return fitted(alpha_); }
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

enum class ClassWeight : uint8_t {
  none,
  balanced  ///< every class weighs the same in all
};

struct LogisticRegressionOptions {
  /// The inverse of the penalty's strength. Infinity means no penalty.
  double C = 1;
  /// 0 is the L2 penalty, and 1 the L1 penalty.
  double l1_ratio = 0;
  /// It stops when no derivative of the mean loss by a standardised coefficient is larger.
  double tol = 1e-4;
  bool fit_intercept = true;
  ClassWeight class_weight = ClassWeight::none;
  int64_t max_iter = 100;
};

/// Logistic regression, multinomial for more than two classes, by L-BFGS.
class LogisticRegression : public Model<LogisticRegression, LinearModel> {
 public:
  static constexpr std::string_view type_name = "LogisticRegression";
  explicit LogisticRegression(LogisticRegressionOptions options = {}) : options_(options) {}
  Traits traits() const override;

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  LogisticRegressionOptions options_;
};

struct LinearSVCOptions {
  /// As for `LogisticRegression`.
  double tol = 1e-4, C = 1;
  bool fit_intercept = true;
  /// The intercept is penalised like the coefficient of a constant feature of this size.
  double intercept_scaling = 1;
  ClassWeight class_weight = ClassWeight::none;
  int64_t max_iter = 1000;
};

/// A support vector machine with the squared hinge loss and the L2 penalty, of each class against the rest.
class LinearSVC : public Model<LinearSVC, LinearModel> {
 public:
  static constexpr std::string_view type_name = "LinearSVC";
  explicit LinearSVC(LinearSVCOptions options = {}) : options_(options) {}
  Traits traits() const override;

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;

  LinearSVCOptions options_;
};

}  // namespace weft::ml
