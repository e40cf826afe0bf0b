#pragma once

// The estimators that a file may name.

#include "weft/ml/estimator.h"

namespace weft::ml {

using Factories = std::vector<Factory>;

template <class... Estimators>
Factories factories_of() {
  return {make<Estimators>...};
}

Factories tree_factories();

/// A new estimator with default options. Throws if no type has this name.
std::unique_ptr<Estimator> make_estimator(std::string_view name);

}  // namespace weft::ml
