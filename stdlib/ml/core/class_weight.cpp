#include "core/class_weight.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/runtime/fail.h"

namespace weft::ml {

void ClassWeight::archive(Archive& archive) {
  std::vector<int64_t> labels;
  std::vector<double> values;
  for (const auto& [label, weight] : weights) {
    labels.push_back(label);
    values.push_back(weight);
  }
  archive("rule", rule)("labels", labels)("weights", values);
  if (labels.size() != values.size()) fail("the class weights are damaged");
  for (size_t i = 0; i < labels.size(); ++i) weights[labels[i]] = values[i];
}

std::vector<double> class_factors(const ClassWeight& weight, std::span<const int64_t> classes,
                                  std::span<const int64_t> labels, std::span<const double> counts) {
  if (weight.rule != ClassWeight::by_label) {
    std::vector<double> factors(classes.size());
    for (size_t row = 0; row < labels.size(); ++row) factors[labels[row]] += counts.empty() ? 1 : counts[row];
    const double even =
        std::reduce(factors.begin(), factors.end()) / (std::ssize(factors) - std::ranges::count(factors, 0));
    for (double& factor : factors) factor = factor > 0 ? even / factor : 0;
    return factors;
  }
  std::vector<double> factors(classes.size(), 1);
  for (const auto& [label, factor] : weight.weights) {
    const auto found = std::ranges::find(classes, label);
    // A fold of a cross-validation may lack a class, so only a list that also leaves one out is a mistake.
    if (found == classes.end() &&
        !std::ranges::all_of(classes, [&](int64_t each) { return weight.weights.contains(each); }))
      fail("class_weight names the label {}, which y does not have", label);
    if (factor < 0 || !std::isfinite(factor))
      fail("a class_weight is {}, but must be finite and at least 0", factor);
    if (found != classes.end()) factors[found - classes.begin()] = factor;
  }
  return factors;
}

void apply_factors(std::span<const double> factors, std::span<const int64_t> labels,
                   std::span<double> row_weights) {
  for (size_t row = 0; row < labels.size(); ++row) row_weights[row] *= factors[labels[row]];
  if (std::ranges::max(row_weights) == 0) fail("with this class_weight, the weight of every row is 0");
}

}  // namespace weft::ml
