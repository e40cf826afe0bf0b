#pragma once

#include <cmath>
#include <numeric>

#include "numeric/matrix.h"
#include "weft/ml/estimator.h"
#include "weft/runtime/fail.h"

namespace weft::ml {

/// The weight of the samples of each class.
inline Vector class_totals(const Samples& samples, int64_t classes) {
  Vector totals(classes);
  const std::span<const int64_t> labels = samples.y.span<int64_t>();
  const double* weights = samples.is_weighted() ? samples.weights.data<double>() : nullptr;
  for (size_t i = 0; i < labels.size(); ++i) totals[labels[i]] += weights != nullptr ? weights[i] : 1;
  return totals;
}

/// The priors that were given, or else the classes' shares of the samples.
inline Vector class_priors(const Estimator& estimator, const Samples& samples, const Vector& given) {
  Vector priors = given.empty() ? class_totals(samples, estimator.n_classes()) : given;
  const double total = std::reduce(priors.begin(), priors.end());
  if (!given.empty() && (std::ssize(given) != estimator.n_classes() || std::ranges::min(given) < 0 ||
                         !(std::abs(total - 1) < 1e-5)))
    fail("{}: expected {} priors that are not negative and add up to 1", estimator.name(),
         estimator.n_classes());
  scale(priors, 1 / total);
  return priors;
}

}  // namespace weft::ml
