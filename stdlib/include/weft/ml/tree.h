#pragma once

// Decision trees, and what all models of trees share. As in scikit-learn, features are rounded to f32 before
// they are compared, both in `fit` and afterwards; all else is in f64, or the estimator's type.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <map>
#include <optional>

#include "weft/ml/class_weight.h"
#include "weft/ml/estimator.h"

namespace weft::ml {

/// A part of the rows or of the features: a count as in `3`, a fraction as in `0.5`, or `Portion::sqrt`.
struct Portion {
  /// `sqrt` and `log2` are those of the total, rounded down but at least 1.
  enum Rule : uint8_t { automatic, count, fraction, sqrt, log2 };

  /// `automatic` is the estimator's default.
  Portion(Rule rule = automatic) : rule(rule) {}
  Portion(std::integral auto number) : rule(count), amount(number) {}
  Portion(double part) : rule(fraction), amount(part) {}

  /// Writes or reads both members.
  void archive(Archive& archive) { archive("rule", rule)("amount", amount); }

  Rule rule;          ///< how the part follows from the total
  double amount = 0;  ///< a count of at least 1, or a fraction in (0, 1]
};

/// The impurity that splits reduce. The first two are for classifiers, and the others for regressors.
enum class Criterion : uint8_t { gini, entropy, squared_error, absolute_error, poisson };

/// Whether a feature is cut at its best threshold or at a random one.
enum class Splitter : uint8_t { best, random };

/// A fitted tree, with an element for each node in each list. The root is the node 0.
struct Tree {
  /// Leaves included.
  int64_t node_count() const { return std::ssize(feature); }
  /// Whether it has no children. `node` is not checked.
  bool is_leaf(int64_t node) const { return children_left[node] < 0; }
  /// Whether it splits by `categories`, and not by its threshold.
  bool is_categorical(int64_t node) const { return !categories.empty() && !categories[node].empty(); }
  /// One more than there are splits.
  int64_t n_leaves() const { return (node_count() + 1) / 2; }
  /// The most splits on a path from the root; 0 for a single leaf.
  int64_t depth() const;
  /// The leaf that a row reaches.
  int64_t leaf_of(const float* row) const {
    int64_t node = 0;
    while (!is_leaf(node)) {
      const float x = row[feature[node]];
      const bool missing_goes_left = missing_go_to_left[node] != 0;
      const bool goes_left = is_categorical(node)
                                 ? (std::ranges::count(categories[node], x) == 0) == missing_goes_left
                                 : x <= threshold[node] || (std::isnan(x) && missing_goes_left);
      node = children_left[node] + (goes_left ? 0 : 1);
    }
    return node;
  }
  /// Writes or reads every member.
  void archive(Archive& archive);

  /// -1 in a leaf. The right child is the node after the left one, and both come after their parent.
  std::vector<int32_t> children_left;
  /// A row goes left if this feature is at most the threshold.
  std::vector<int32_t> feature;
  std::vector<double> threshold;            ///< 0 in a leaf
  std::vector<uint8_t> missing_go_to_left;  ///< 1 if a NaN goes left, and 0 if right
  std::vector<int32_t> n_node_samples;      ///< the distinct rows with a weight that reached it in `fit`
  /// Those rows' total weight, and their impurity by the criterion. In histogram boosting, the sum H of their
  /// hessians, and -G² / (H + l2_regularization) / H for the sum G of their gradients.
  std::vector<double> weighted_n_node_samples, impurity;
  /// `width` numbers for each node: the share of each class, or the prediction of each output. A leaf of
  /// gradient boosting has its step before `learning_rate`, and one of an isolation forest its path length.
  std::vector<double> value;
  int64_t width = 1;  ///< the number of classes or outputs
  /// Empty if no split is by categories. Otherwise, for each such split, the categories that go the other way
  /// than NaN does. Any other value, such as an unseen category, goes with NaN.
  std::vector<std::vector<double>> categories;
};

/// The base of every estimator that is made of trees.
class TreeModel : public Estimator {
 public:
  /// The fitted trees.
  const std::vector<Tree>& estimators() const { return fitted(trees_); }
  /// Each feature's share of the impurity that the splits removed, as f64.
  Tensor feature_importances() const;
  /// The leaf that each row reaches in each tree, as i64 of [rows, trees]. It is scikit-learn's `apply`.
  Tensor leaves(const Table& x) const;

 protected:
  /// Adds a leaf's votes with `vote(output, weight)`.
  using Voter =
      std::function<void(int64_t tree, int64_t leaf, const std::function<void(int64_t, double)>& vote)>;

  /// The sum of all trees' votes, as [rows, outputs].
  Value votes(const Value& x, int64_t outputs, const Voter& voter) const;
  /// A method of a classifier or a regressor that takes the mean of its trees' values.
  Value average(Method method, const Value& x) const;
  /// What a tree's importances count for, given their sum. By default every tree counts the same.
  virtual double importance_factor(int64_t /*tree*/, double total) const { return 1 / total; }
  /// Hands the trees to the archive, and checks them. They must have this width, if it is not 0.
  void archive_trees(Archive& archive, int64_t width);
  /// Calls `grow`, and puts the estimator's name before any error.
  void named(const std::function<void()>& grow) const;
  /// Notes the shape of a regressor's `y`.
  void note_targets(const Samples& samples) { is_vector_ = samples.y.rank() == 1; }

  std::vector<Tree> trees_;  ///< for `learn` to set

 private:
  bool is_vector_ = true;
};

/// How a tree is grown and pruned.
struct DecisionTreeOptions {
  /// By default `gini` or `squared_error`.
  std::optional<Criterion> criterion;
  Splitter splitter = Splitter::best;  ///< `random` takes the best of one random cut of each feature
  std::optional<int64_t> max_depth;    ///< at least 1; by default no limit
  /// The fewest rows in a node that is split, and in a leaf. Fractions round up.
  Portion min_samples_split = 2, min_samples_leaf = 1;
  double min_weight_fraction_leaf = 0;  ///< a leaf's least share of the total weight, up to 0.5
  /// How many random features are searched for each split; by default all.
  Portion max_features;
  uint64_t random_state = 0;  ///< seeds the order of the features, and random cuts
  /// With a limit, the split that gains most is always made next.
  std::optional<int64_t> max_leaf_nodes;
  /// The least that a split must gain: its fall in impurity times its node's share of the total weight.
  double min_impurity_decrease = 0;
  ClassWeight class_weight;  ///< a regressor refuses it
  double ccp_alpha = 0;      ///< prunes to the least weighted impurity plus this for each leaf

  /// Writes or reads every option.
  void archive(Archive& archive);
};

/// What `DecisionTreeClassifier` and `DecisionTreeRegressor` share.
class DecisionTree : public TreeModel {
 public:
  Traits traits() const override;
  /// As it was made with.
  const DecisionTreeOptions& options() const { return options_; }
  /// The only one of `estimators`.
  const Tree& tree() const { return estimators().front(); }

 protected:
  /// `task` is `classification` or `regression`.
  DecisionTree(Task task, DecisionTreeOptions options) : task_(task), options_(std::move(options)) {}

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override { return average(method, x); }
  void members(Archive& archive) override;

  Task task_;
  DecisionTreeOptions options_;
};

/// Predicts from the shares of the classes in the leaf that a row reaches. `x` may have NaN.
class DecisionTreeClassifier : public Model<DecisionTreeClassifier, DecisionTree> {
 public:
  static constexpr std::string_view type_name = "DecisionTreeClassifier";
  explicit DecisionTreeClassifier(const DecisionTreeOptions& options = {})
      : Model(Task::classification, options) {}
};

/// Predicts the mean of `y` in a row's leaf, or for `absolute_error` the median. `x` may have NaN, and `y`
/// several columns.
class DecisionTreeRegressor : public Model<DecisionTreeRegressor, DecisionTree> {
 public:
  static constexpr std::string_view type_name = "DecisionTreeRegressor";
  explicit DecisionTreeRegressor(const DecisionTreeOptions& options = {})
      : Model(Task::regression, options) {}
};

}  // namespace weft::ml
