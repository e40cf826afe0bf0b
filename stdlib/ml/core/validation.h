#pragma once

// Checks of what users hand to estimators. Most errors do not yet name the estimator.

#include "weft/ml/estimator.h"

namespace weft::ml {

/// Throws, naming the place, if a matrix of floats has an element that the traits do not allow. It was made
/// from `given`, and has these `columns`.
void expect_usable(const Tensor& x, const Columns& columns, const Table& given, const Traits& traits,
                   const JitOptions& options);

/// For the same arguments, a line of text on the first unseen category in each column.
std::string list_unseen_categories(const Tensor& x, const Columns& columns, const Table& given);

/// Adds a check to the graph that `x`, which has these columns, holds no unseen category.
void check_categories(std::string_view estimator, const Value& x, const Columns& columns);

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
