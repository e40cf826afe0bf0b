#pragma once

// Ensembles in which each tree corrects those before it.

#include "weft/ml/tree.h"

namespace weft::ml {

/// The first two are for classifiers, and the others for regressors.
enum class BoostingLoss : uint8_t { log_loss, exponential, squared_error, absolute_error, huber, quantile };

struct GradientBoostingOptions {
  /// By default `log_loss` or `squared_error`.
  std::optional<BoostingLoss> loss;
  double learning_rate = 0.1;
  int64_t n_estimators = 100;
  double subsample = 1;
  Portion min_samples_split = 2, min_samples_leaf = 1;
  double min_weight_fraction_leaf = 0;
  std::optional<int64_t> max_depth = 3;
  double min_impurity_decrease = 0;
  uint64_t random_state = 0;
  /// By default all.
  Portion max_features;
  /// The quantile of the losses `huber` and `quantile`.
  double alpha = 0.9;
  std::optional<int64_t> max_leaf_nodes;
  /// With `n_iter_no_change`, this share of the rows is held out, and `fit` stops once their loss has not
  /// fallen by `tol` in so many stages.
  double validation_fraction = 0.1;
  std::optional<int64_t> n_iter_no_change;
  double tol = 1e-4;
  double ccp_alpha = 0;
};

/// What `GradientBoostingClassifier` and `GradientBoostingRegressor` share. `estimators` has a tree for each
/// stage, or with more than two classes one for each stage and class.
class GradientBoosting : public TreeModel {
 public:
  Traits traits() const override;
  const GradientBoostingOptions& options() const { return options_; }
  /// The stages that `fit` made.
  int64_t n_estimators() const { return std::ssize(train_score()); }
  /// After each stage, the loss of the rows that it saw.
  const std::vector<double>& train_score() const { return fitted(train_score_); }
  /// With a `subsample` under 1, that of the others.
  const std::vector<double>& oob_scores() const { return fitted(oob_scores_); }

 protected:
  GradientBoosting(Task task, const GradientBoostingOptions& options) : task_(task), options_(options) {}

 private:
  BoostingLoss loss() const;
  void learn(const Samples& samples) override;
  void boost(const Samples& samples);
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  double importance_factor(int64_t /*tree*/, double /*total*/) const override { return 1; }

  Task task_;
  GradientBoostingOptions options_;
  std::vector<double> start_, train_score_, oob_scores_;
};

class GradientBoostingClassifier : public Model<GradientBoostingClassifier, GradientBoosting> {
 public:
  static constexpr std::string_view type_name = "GradientBoostingClassifier";
  explicit GradientBoostingClassifier(const GradientBoostingOptions& options = {})
      : Model(Task::classification, options) {}
};

class GradientBoostingRegressor : public Model<GradientBoostingRegressor, GradientBoosting> {
 public:
  static constexpr std::string_view type_name = "GradientBoostingRegressor";
  explicit GradientBoostingRegressor(const GradientBoostingOptions& options = {})
      : Model(Task::regression, options) {}
};

struct AdaBoostOptions {
  /// Of each tree, but for its `random_state`.
  DecisionTreeOptions estimator = {.max_depth = 1};
  int64_t n_estimators = 50;
  double learning_rate = 1;
  uint64_t random_state = 0;
};

/// SAMME on decision trees. It stops early at a tree that is perfect, or no better than chance.
class AdaBoostClassifier : public Model<AdaBoostClassifier, TreeModel> {
 public:
  static constexpr std::string_view type_name = "AdaBoostClassifier";
  explicit AdaBoostClassifier(AdaBoostOptions options = {}) : options_(std::move(options)) {}

  Traits traits() const override;
  const AdaBoostOptions& options() const { return options_; }
  /// One for each tree.
  const std::vector<double>& estimator_weights() const { return fitted(weights_); }
  const std::vector<double>& estimator_errors() const { return fitted(errors_); }

 private:
  void learn(const Samples& samples) override;
  void boost(const Samples& samples);
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  double importance_factor(int64_t tree, double total) const override { return weights_[tree] / total; }

  AdaBoostOptions options_;
  std::vector<double> weights_, errors_;
};

}  // namespace weft::ml
