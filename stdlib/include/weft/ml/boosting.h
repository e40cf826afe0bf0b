#pragma once

// Ensembles in which each tree corrects those before it.

#include "weft/ml/tree.h"

namespace weft::ml {

/// The first two are for classifiers, and the others for regressors. Only the exact boosters have
/// `exponential` and `huber`, and only those of `hist_boosting.h` have `poisson` and `gamma`.
enum class BoostingLoss : uint8_t {
  log_loss,
  exponential,
  squared_error,
  absolute_error,
  huber,
  quantile,
  poisson,
  gamma
};

/// For both kinds of gradient boosting. The limits on each tree are those of `DecisionTreeOptions`.
struct GradientBoostingOptions {
  /// By default `log_loss` or `squared_error`.
  std::optional<BoostingLoss> loss;
  double learning_rate = 0.1;  ///< multiplies each tree's step; not negative
  int64_t n_estimators = 100;  ///< the most stages
  double subsample = 1;        ///< the share of the rows that each stage draws, in (0, 1]
  /// The fewest rows in a node that is split, and in a leaf. Fractions round up.
  Portion min_samples_split = 2, min_samples_leaf = 1;
  double min_weight_fraction_leaf = 0;   ///< a leaf's least share of the total weight, up to 0.5
  std::optional<int64_t> max_depth = 3;  ///< `nullopt` is no limit
  double min_impurity_decrease = 0;      ///< the least that a split must gain
  uint64_t random_state = 0;             ///< seeds the draws of rows and of features
  /// How many random features are searched for each split; by default all.
  Portion max_features;
  /// The quantile of the losses `huber` and `quantile`.
  double alpha = 0.9;
  std::optional<int64_t> max_leaf_nodes;  ///< of each tree; by default no limit
  /// With `n_iter_no_change`, this share of the rows is held out, and `fit` stops once their loss has not
  /// fallen by `tol` in so many stages.
  double validation_fraction = 0.1;
  std::optional<int64_t> n_iter_no_change;  ///< by default it never stops early
  double tol = 1e-4;                        ///< the fall in the held-out loss that counts as progress
  double ccp_alpha = 0;                     ///< the cost of a leaf in pruning; 0 prunes nothing
};

/// What `GradientBoostingClassifier` and `GradientBoostingRegressor` share. `estimators` has a tree for each
/// stage, or with more than two classes one for each stage and class.
class GradientBoosting : public TreeModel {
 public:
  Traits traits() const override;
  /// As it was made with.
  const GradientBoostingOptions& options() const { return options_; }
  /// The stages that `fit` made.
  int64_t n_estimators() const { return std::ssize(train_score()); }
  /// After each stage, the mean loss of the rows that it saw. For two classes, `log_loss` is doubled.
  const std::vector<double>& train_score() const { return fitted(train_score_); }
  /// With a `subsample` under 1, that of the others.
  const std::vector<double>& oob_scores() const { return fitted(oob_scores_); }

 protected:
  /// `task` is `classification` or `regression`.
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

/// Adds up regression trees to a score for each class, which `decision_function` gives. It takes no NaN.
class GradientBoostingClassifier : public Model<GradientBoostingClassifier, GradientBoosting> {
 public:
  static constexpr std::string_view type_name = "GradientBoostingClassifier";
  explicit GradientBoostingClassifier(const GradientBoostingOptions& options = {})
      : Model(Task::classification, options) {}
};

/// Adds up trees, each fitted to the loss's negative gradient. It takes one target, and no NaN.
class GradientBoostingRegressor : public Model<GradientBoostingRegressor, GradientBoosting> {
 public:
  static constexpr std::string_view type_name = "GradientBoostingRegressor";
  explicit GradientBoostingRegressor(const GradientBoostingOptions& options = {})
      : Model(Task::regression, options) {}
};

/// For `AdaBoostClassifier`.
struct AdaBoostOptions {
  /// Of each tree, but for its `random_state`.
  DecisionTreeOptions estimator = {.max_depth = 1};
  int64_t n_estimators = 50;  ///< the most trees
  double learning_rate = 1;   ///< multiplies each tree's weight; positive
  uint64_t random_state = 0;  ///< seeds every tree
};

/// SAMME on decision trees. It stops early at a tree that is perfect, or no better than chance.
class AdaBoostClassifier : public Model<AdaBoostClassifier, TreeModel> {
 public:
  static constexpr std::string_view type_name = "AdaBoostClassifier";
  explicit AdaBoostClassifier(AdaBoostOptions options = {}) : options_(std::move(options)) {}

  Traits traits() const override;
  /// As it was made with.
  const AdaBoostOptions& options() const { return options_; }
  /// For each tree, learning_rate (log((1 - error) / error) + log(classes - 1)), or 1 if it is perfect.
  const std::vector<double>& estimator_weights() const { return fitted(weights_); }
  /// For each tree, the share of its round's weight that is on the rows that it got wrong.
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
