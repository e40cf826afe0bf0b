#pragma once

// The search for a node's split on one feature.

#include <limits>

#include "trees/features.h"
#include "trees/node.h"
#include "trees/sort.h"

namespace weft::ml::trees {

struct Split {
  explicit operator bool() const { return gain > -std::numeric_limits<double>::infinity(); }

  /// How far the weighted impurity falls.
  double gain = -std::numeric_limits<double>::infinity();
  /// Codes up to the first go left, and the second is the least of the node's that goes right.
  uint32_t below = 0, above = 0;
  bool missing_goes_left = false;
  double threshold = 0;
  int32_t feature = 0;
  /// Whether the feature has only one value in the node.
  bool is_constant = false;
};

/// What each side of a split must have.
struct LeafLimits {
  int64_t rows = 1;
  double weight = 0;
};

/// Gains that differ by less are a tie, which the first wins, whatever the order of their sums.
inline double tie_margin(const Node& node) { return 1e-12 * node.weight * node.impurity; }

/// One thread's searches.
class SplitFinder {
 public:
  explicit SplitFinder(LeafLimits limits) : limits_(limits) {}

  /// Tries every threshold, with missing values on either side.
  Split best(const Node& node, const Feature& feature);
  /// Tries the threshold that is `position`, in [0, 1), of the way from the least value to the greatest.
  Split at(const Node& node, const Feature& feature, double position, bool missing_goes_left);

 private:
  /// The best cut of `codes_`, which are in `[lowest, highest]`.
  Split search(const Node& node, uint32_t lowest, uint32_t highest, uint32_t missing);
  template <Node::Layout layout>
  Split search_sums(const Node& node, uint32_t lowest, uint32_t highest, uint32_t missing);
  Split search_medians(const Node& node, uint32_t lowest, uint32_t highest, uint32_t missing);
  /// The node's rows by their codes less `lowest`.
  std::span<const Keyed> sorted(uint32_t lowest, uint32_t highest);

  LeafLimits limits_;
  std::vector<uint32_t> codes_, filled_;
  std::vector<Keyed> items_;
  std::vector<double> bins_, sums_;
};

}  // namespace weft::ml::trees
