#pragma once

// Ensembles of trees that grow independently.

#include "weft/ml/tree.h"

namespace weft::ml {

/// For random forests and extra trees. The limits on each tree are those of `DecisionTreeOptions`.
struct ForestOptions {
  int64_t n_estimators = 100;  ///< the number of trees
  /// By default `gini` or `squared_error`.
  std::optional<Criterion> criterion;
  std::optional<int64_t> max_depth;  ///< by default no limit
  /// The fewest rows in a node that is split, and in a leaf. Fractions round up.
  Portion min_samples_split = 2, min_samples_leaf = 1;
  double min_weight_fraction_leaf = 0;  ///< a leaf's least share of the total weight, up to 0.5
  /// The features searched for each split; by default `sqrt` for a classifier, and all for a regressor.
  Portion max_features;
  std::optional<int64_t> max_leaf_nodes;  ///< of each tree; by default no limit
  double min_impurity_decrease = 0;       ///< the least that a split must gain
  /// Whether each tree gets rows that are drawn with replacement, in proportion to their weights. By default
  /// those of a random forest do, and extra trees do not.
  std::optional<bool> bootstrap;
  bool oob_score = false;     ///< whether `fit` finds `oob_prediction`; it needs `bootstrap`
  uint64_t random_state = 0;  ///< the trees depend on it, and not on the threads
  ClassWeight class_weight;   ///< a regressor refuses it
  double ccp_alpha = 0;       ///< the cost of a leaf in pruning; 0 prunes nothing
  /// How many rows a bootstrap draws; by default as many as there are. A fraction is of their total weight.
  Portion max_samples;
};

/// What random forests and extra trees share. They predict the mean of their trees.
class BaggedTrees : public TreeModel {
 public:
  Traits traits() const override;
  /// As it was made with.
  const ForestOptions& options() const { return options_; }
  /// For each row of `fit`, the mean of the trees that did not see it: f64 probabilities or predictions. It
  /// takes the option `oob_score`.
  const Tensor& oob_prediction() const;
  /// Their accuracy, or R².
  double oob_score() const;

 protected:
  /// `Splitter::best` makes a random forest, and `Splitter::random` extra trees.
  BaggedTrees(Task task, Splitter splitter, ForestOptions options)
      : task_(task), splitter_(splitter), options_(std::move(options)) {}

 private:
  void learn(const Samples& samples) override;
  void score_out_of_bag(const Samples& samples, const Tensor& x,
                        const std::vector<std::vector<bool>>& in_bag);
  Value apply(Method method, const Value& x) const override { return average(method, x); }
  void members(Archive& archive) override;

  Task task_;
  Splitter splitter_;
  ForestOptions options_;
  Tensor oob_prediction_;
  double oob_score_ = 0;
};

/// Averages the class shares of trees that make the best cut of a few random features. `x` may have NaN.
class RandomForestClassifier : public Model<RandomForestClassifier, BaggedTrees> {
 public:
  static constexpr std::string_view type_name = "RandomForestClassifier";
  explicit RandomForestClassifier(const ForestOptions& options = {})
      : Model(Task::classification, Splitter::best, options) {}
};

/// Averages trees that make the best cuts. `x` may have NaN, and `y` several columns.
class RandomForestRegressor : public Model<RandomForestRegressor, BaggedTrees> {
 public:
  static constexpr std::string_view type_name = "RandomForestRegressor";
  explicit RandomForestRegressor(const ForestOptions& options = {})
      : Model(Task::regression, Splitter::best, options) {}
};

/// A `RandomForestClassifier` with random thresholds, and by default no bootstrap.
class ExtraTreesClassifier : public Model<ExtraTreesClassifier, BaggedTrees> {
 public:
  static constexpr std::string_view type_name = "ExtraTreesClassifier";
  explicit ExtraTreesClassifier(const ForestOptions& options = {})
      : Model(Task::classification, Splitter::random, options) {}
};

/// A `RandomForestRegressor` with random thresholds, and by default no bootstrap.
class ExtraTreesRegressor : public Model<ExtraTreesRegressor, BaggedTrees> {
 public:
  static constexpr std::string_view type_name = "ExtraTreesRegressor";
  explicit ExtraTreesRegressor(const ForestOptions& options = {})
      : Model(Task::regression, Splitter::random, options) {}
};

/// For `IsolationForest`.
struct IsolationForestOptions {
  int64_t n_estimators = 100;  ///< the number of trees
  /// The rows of each tree; by default 256, or all if there are fewer.
  Portion max_samples;
  /// The share of the rows of `fit` that `predict` calls outliers. Without it, those with a score under -0.5
  /// are.
  std::optional<double> contamination;
  /// The features of each tree.
  Portion max_features = 1.0;
  bool bootstrap = false;     ///< whether a tree's rows are drawn with replacement
  uint64_t random_state = 0;  ///< seeds the rows, the features and the cuts
};

/// Finds outliers by how few random cuts isolate them. `score_samples` is lower for them, `decision_function`
/// negative, and `predict` -1 in place of 1.
class IsolationForest : public Model<IsolationForest, TreeModel> {
 public:
  static constexpr std::string_view type_name = "IsolationForest";
  explicit IsolationForest(const IsolationForestOptions& options = {}) : options_(options) {}

  Traits traits() const override;
  /// As it was made with.
  const IsolationForestOptions& options() const { return options_; }
  /// How many rows were drawn for each tree.
  int64_t max_samples() const { return fitted(max_samples_); }
  /// `decision_function` is `score_samples` minus this.
  double offset() const { return fitted(offset_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  IsolationForestOptions options_;
  int64_t max_samples_ = 0;
  double offset_ = 0;
};

}  // namespace weft::ml
