#pragma once

// Gradient boosting on histograms of binned features, as in LightGBM. From some thousand rows on, it is many
// times as fast as the exact boosting of `boosting.h`.

#include "weft/ml/boosting.h"
#include "weft/ml/pipeline.h"

namespace weft::ml {

/// For both kinds of histogram boosting.
struct HistGradientBoostingOptions {
  /// A classifier has only `log_loss`. A regressor has `squared_error`, which is its default,
  /// `absolute_error`, `quantile`, `poisson` for `y` that is not negative, and `gamma` for `y` that is
  /// positive.
  std::optional<BoostingLoss> loss;
  std::optional<double> quantile;  ///< in (0, 1); the loss `quantile` needs it, and the others refuse it
  double learning_rate = 0.1;      ///< multiplies each tree's step; positive
  int64_t max_iter = 100;          ///< the most iterations
  std::optional<int64_t> max_leaf_nodes = 31;  ///< of each tree; `nullopt` is no limit
  std::optional<int64_t> max_depth;            ///< at least 1; by default no limit
  int64_t min_samples_leaf = 20;               ///< the fewest rows in a leaf, whatever their weights
  double l2_regularization = 0;                ///< added to a leaf's sum of hessians, which shrinks its step
  double max_features = 1;  ///< the share of the features that each split searches, in (0, 1]
  int64_t max_bins = 255;   ///< for each feature, from 2 to 255; missing values get another
  /// Columns of integers that stand for categories. A table's columns of texts are categorical in any case.
  /// Each may have up to `max_bins` categories, and one that `fit` did not see counts as missing.
  ColumnSelection categorical_features;
  /// Empty, or for each feature 1 if the prediction must not fall as it rises, -1 if it must not rise, and
  /// else 0. With two classes it binds the probability of the second; more classes refuse it.
  std::vector<int64_t> monotonic_cst;
  /// Sets of features by position. Those on one path through a tree are all of one set. The features that are
  /// not listed form one more.
  std::vector<std::vector<int64_t>> interaction_cst;
  /// Whether `fit` stops once the loss has not fallen by `tol` in `n_iter_no_change` iterations. By default
  /// it does so with more than 10,000 rows.
  std::optional<bool> early_stopping;
  /// The share of the rows that early stopping holds out and judges by. With `nullopt` it judges by the
  /// training rows.
  std::optional<double> validation_fraction = 0.1;
  int64_t n_iter_no_change = 10;  ///< at least 1
  double tol = 1e-7;              ///< the fall in the loss that counts as progress
  /// Seeds the held-out rows, the searched features, and the sample that the bins are from.
  uint64_t random_state = 0;
  ClassWeight class_weight;  ///< multiplies the weights of the rows; a regressor refuses it
};

/// What `HistGradientBoostingClassifier` and `HistGradientBoostingRegressor` share. `estimators` has a tree
/// for each iteration, or with more than two classes one for each iteration and class. `x` may have NaN, and
/// a row of weight 0 takes no part in `fit`.
class HistGradientBoosting : public TreeModel {
 public:
  Traits traits() const override;
  /// As it was made with.
  const HistGradientBoostingOptions& options() const { return options_; }
  /// The iterations that `fit` made.
  int64_t n_iter() const { return std::ssize(estimators()) / n_trees_per_iteration(); }
  /// The number of classes if there are more than two, and else 1.
  int64_t n_trees_per_iteration() const { return std::ssize(fitted(start_)); }
  /// The negated mean loss of the training rows at the start and after each iteration. It is empty without
  /// early stopping.
  const std::vector<double>& train_score() const { return fitted(train_score_); }
  /// The same of the held-out rows, if there were any.
  const std::vector<double>& validation_score() const { return fitted(validation_score_); }

 protected:
  /// `task` is `classification` or `regression`.
  HistGradientBoosting(Task task, HistGradientBoostingOptions options)
      : task_(task), options_(std::move(options)) {}

 private:
  BoostingLoss loss() const;
  void learn(const Samples& samples) override;
  void boost(const Samples& samples);
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  double importance_factor(int64_t tree, double /*total*/) const override {
    return trees_[tree].weighted_n_node_samples[0];
  }

  Task task_;
  HistGradientBoostingOptions options_;
  std::vector<double> start_, train_score_, validation_score_;
};

/// Adds up trees to a score for each class, which `decision_function` gives.
class HistGradientBoostingClassifier : public Model<HistGradientBoostingClassifier, HistGradientBoosting> {
 public:
  static constexpr std::string_view type_name = "HistGradientBoostingClassifier";
  explicit HistGradientBoostingClassifier(const HistGradientBoostingOptions& options = {})
      : Model(Task::classification, options) {}
};

/// Adds up trees to one target, or for the losses `poisson` and `gamma` to its logarithm.
class HistGradientBoostingRegressor : public Model<HistGradientBoostingRegressor, HistGradientBoosting> {
 public:
  static constexpr std::string_view type_name = "HistGradientBoostingRegressor";
  explicit HistGradientBoostingRegressor(const HistGradientBoostingOptions& options = {})
      : Model(Task::regression, options) {}
};

}  // namespace weft::ml
