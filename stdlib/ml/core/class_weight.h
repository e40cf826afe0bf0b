#pragma once

#include <span>
#include <vector>

#include "weft/ml/class_weight.h"

namespace weft::ml {

/// Whether it leaves every weight as it is.
inline bool is_uniform(const ClassWeight& weight) {
  return weight.rule == ClassWeight::by_label && weight.weights.empty();
}

/// The factor of each of `classes`. Each row has a position among them in `labels`, and in a balance counts
/// as `counts` says, or without those once.
std::vector<double> class_factors(const ClassWeight& weight, std::span<const int64_t> classes,
                                  std::span<const int64_t> labels, std::span<const double> counts);

/// Multiplies the weight of each row by the factor of its class.
void apply_factors(std::span<const double> factors, std::span<const int64_t> labels,
                   std::span<double> row_weights);

}  // namespace weft::ml
