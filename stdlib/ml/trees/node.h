#pragma once

#include <span>
#include <vector>

#include "weft/ml/tree.h"

namespace weft::ml::trees {

/// What a tree is fitted to. Each list is over all rows.
struct Targets {
  Criterion criterion = Criterion::squared_error;
  /// The number of classes or of outputs.
  int64_t width = 1;
  /// Of a classifier.
  std::span<const int64_t> labels;
  /// Of a regressor, `width` for each row.
  std::span<const double> values;
  /// A row of weight 0 is left out.
  std::span<const double> weights;
};

/// The rows of one node, with their targets side by side so that the search of each feature reads them in
/// order.
///
/// Every criterion but the absolute error follows from sums. Times its weight W, a node's impurity is a
/// constant minus the sum over its `totals` S of S² / W, or for entropy and Poisson's deviance of S log(S /
/// W).
struct Node {
  /// How a row adds to the sums.
  enum class Layout : uint8_t {
    scalar,   ///< its element of `amounts` to the only sum
    classes,  ///< its weight to the sum of its label
    vector    ///< an element of `amounts` to each
  };

  /// Makes this the node of other rows.
  void load(const Targets& targets, std::span<const int32_t> members);

  Criterion criterion = Criterion::squared_error;
  Layout layout = Layout::scalar;
  std::span<const int32_t> rows;
  std::vector<double> weights;
  /// Weighted targets. For the absolute error they are not weighted. Those of the two errors are centred, so
  /// that targets far from 0 do not cancel.
  std::vector<double> amounts;
  std::vector<int32_t> labels;
  std::vector<double> totals;
  double weight = 0;

  std::vector<double> value;
  double impurity = 0;
  /// From the unit of the sums to that of the weighted impurity.
  double scale = 1;

 private:
  void load_classes(const Targets& targets);
  void load_means(const Targets& targets);
  void load_medians(const Targets& targets);
};

/// Pairs of a number and its positive weight.
using Weighted = std::vector<std::pair<double, double>>;

/// The least number that has this share of the weight at or below it. With `averages`, where it has exactly
/// that share, the middle between it and the next. Sorts the items.
double weighted_quantile(Weighted& items, double share, bool averages = false);

/// The quantile that interpolates between neighbours, as NumPy's does by default.
double interpolated_quantile(std::vector<double> values, double share);

}  // namespace weft::ml::trees
