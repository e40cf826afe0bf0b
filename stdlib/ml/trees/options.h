#pragma once

// From what users write to what a tree grows by. Errors here do not yet name the estimator.

#include "trees/grow.h"

namespace weft::ml::trees {

/// Throws "`name` is `value`, but must be `what`" unless it holds.
void expect_option(bool holds, std::string_view name, double value, std::string_view what);

/// A portion of `total`, rounded down but at least 1. `automatic` stands for `usual`.
int64_t count_of(std::string_view name, Portion portion, double total, Portion usual);

/// For a matrix of this shape.
Growth growth_of(const DecisionTreeOptions& options, const Shape& shape, Portion usual_features = 1.0);

/// The options of an ensemble's trees, from its own of the same names.
template <class Options>
DecisionTreeOptions tree_options(const Options& options) {
  return {.max_depth = options.max_depth,
          .min_samples_split = options.min_samples_split,
          .min_samples_leaf = options.min_samples_leaf,
          .min_weight_fraction_leaf = options.min_weight_fraction_leaf,
          .max_features = options.max_features,
          .max_leaf_nodes = options.max_leaf_nodes,
          .min_impurity_decrease = options.min_impurity_decrease,
          .ccp_alpha = options.ccp_alpha};
}

/// Hands those options and the seed to an archive.
template <class Options>
void archive_growth(Archive& archive, Options& options) {
  archive("max_depth", options.max_depth)("min_samples_split", options.min_samples_split);
  archive("min_samples_leaf", options.min_samples_leaf)("min_weight_fraction_leaf",
                                                        options.min_weight_fraction_leaf);
  archive("max_features", options.max_features)("max_leaf_nodes", options.max_leaf_nodes);
  archive("min_impurity_decrease", options.min_impurity_decrease)("ccp_alpha", options.ccp_alpha);
  archive("random_state", options.random_state);
}

/// Those of single trees and of forests.
Traits traits_of(Task task);

/// The targets of a `fit`, which `targets` refers to.
class Supervision {
 public:
  /// `classes` is null for a regressor.
  Supervision(const Samples& samples, const Tensor* classes, std::optional<Criterion> criterion);

  Targets targets(std::span<const double> row_weights) const;
  /// Multiplies the weights by those of their classes. A balance is that of the rows' `counts`, or if there
  /// are none, of their number.
  void weigh_classes(const ClassWeight& rule, std::span<double> row_weights,
                     std::span<const double> counts = {}) const;

  /// Those of `fit`, or ones.
  std::vector<double> weights;

 private:
  Criterion criterion_;
  Tensor y_;
  std::vector<int64_t> classes_;
};

}  // namespace weft::ml::trees
