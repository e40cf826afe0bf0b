#pragma once

#include <initializer_list>
#include <map>

#include "weft/ml/archive.h"

namespace weft::ml {

/// What multiplies the weight of each row of a class.
struct ClassWeight {
  /// Where the factors come from; `by_label` takes them from `weights`.
  enum Rule : uint8_t {
    by_label,
    balanced,           ///< gives each class the same total
    balanced_subsample  ///< the same within each sample of a forest's bootstrap; elsewhere `balanced`
  };

  /// By default every class has the weight 1.
  ClassWeight(Rule rule = by_label) : rule(rule) {}
  /// Pairs of a label and its weight. Other classes have the weight 1.
  ClassWeight(std::initializer_list<std::pair<const int64_t, double>> weights) : weights(weights) {}

  /// Writes or reads both members.
  void archive(Archive& archive);

  Rule rule = by_label;               ///< the rules that balance ignore `weights`
  std::map<int64_t, double> weights;  ///< by label; finite and not negative
};

}  // namespace weft::ml
