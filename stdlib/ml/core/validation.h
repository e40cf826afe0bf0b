#pragma once

// Checks of what users hand to estimators. Most errors do not yet name the estimator.

#include "weft/ml/estimator.h"

namespace weft::ml {

/// Throws, naming the place, if a matrix of floats has an element that the traits do not allow.
void expect_usable(const Tensor& x, const Columns& columns, const Traits& traits, const JitOptions& options);

/// `rows` in the type of a fitted estimator, with checks of its elements in the graph. Errors name the
/// estimator.
Value checked_input(const Estimator& estimator, const Value& rows);

/// Checks the arguments of `fit`, and sets `classes` for a classifier.
Samples check_samples(const Table& x, const Table& y, const Tensor& weights, const Traits& traits,
                      const JitOptions& options, Tensor& classes);

/// For a function that is no estimator: `x` as a finite matrix of f64.
Tensor finite_matrix(std::string_view caller, const Table& x, const JitOptions& options);

/// The columns of `table` that are named in `wanted`, in that order and with those categories, as f32 or f64.
Tensor align(const Table& table, const Columns& wanted);

}  // namespace weft::ml
