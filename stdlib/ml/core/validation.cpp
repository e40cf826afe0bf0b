#include "core/validation.h"

#include <atomic>
#include <cmath>

#include "core/host.h"
#include "evaluation/labels.h"
#include "weft/data/names.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/parallel.h"

namespace weft::ml {
namespace {

constexpr int64_t elements_per_task = 1 << 18;

/// Without branches, so that it is vectorised.
template <class T>
bool has_any(std::span<T> elements, bool allows_nan) {
  constexpr T largest = std::numeric_limits<T>::max();
  int found = 0;
  if (allows_nan)
    for (const T element : elements) found |= std::abs(element) > largest;
  else
    for (const T element : elements) found |= !(std::abs(element) <= largest);
  return found != 0;
}

bool is_usable(const Tensor& x, bool allows_nan, const JitOptions& options) {
  std::atomic<bool> is_clean = true;
  const auto scan = [&](int64_t task, int) {
    const int64_t begin = task * elements_per_task, count = std::min(elements_per_task, x.size() - begin);
    if (with_floats(x, [&](auto all) { return has_any(all.subspan(begin, count), allows_nan); }))
      is_clean = false;
  };
  run_in_parallel((x.size() + elements_per_task - 1) / elements_per_task, options.threads,
                  options.parallel_for, scan);
  return is_clean;
}

std::string place(int64_t position, int64_t width, const Columns& columns, const Table& given) {
  const int64_t column = position % width;
  return fmt::format("{}, column {}", given.place_of(position / width),
                     columns.empty() ? std::to_string(column) : "'" + columns[column].name + "'");
}

Tensor as_floats(const Tensor& tensor) { return as_type(tensor, tensor.dtype() == f32 ? f32 : f64); }

Tensor check_targets(const Table& targets, int64_t rows, const Traits& traits) {
  const Tensor& y = targets.values;
  if (y.size() == 0) fail("fit needs y");
  const bool is_column = y.rank() == 2 && y.shape()[1] == 1;
  if (y.rank() != 1 && !is_column && (y.rank() != 2 || !traits.is_multi_output))
    fail("y must be a vector{}, found {}", traits.is_multi_output ? " or a matrix" : "", to_string(y.type()));
  if (y.shape()[0] != rows) fail("x has {} rows, but y has {}", rows, y.shape()[0]);
  expect_no_gap("y", targets);
  return is_column && !traits.is_multi_output ? y.reshape({rows}) : y;
}

Tensor encode_labels(const Table& y, Tensor& classes) {
  const Columns& columns = y.columns;
  const Labels labels(whole_labels("y", y));
  const int64_t categories = columns.empty() ? 0 : std::ssize(columns[0].categories);
  if (categories > 0 && (labels.distinct.front() < 0 || labels.distinct.back() >= categories))
    fail("y has a label that is not the position of one of its {} categories", categories);
  classes = Tensor::from(labels.distinct).to(y.values.dtype());
  return Tensor::from(labels.positions);
}

Tensor check_weights(const Tensor& weights, int64_t rows, const Traits& traits) {
  if (weights.size() == 0) return {};
  if (!traits.takes_sample_weight) fail("fit takes no sample_weight");
  if (weights.shape() != Shape{rows})
    fail("expected a sample_weight for each of {} rows, found {}", rows, to_string(weights.type()));
  Tensor wide = as_type(weights, f64);
  double total = 0;
  for (const double weight : wide.span<double>()) {
    if (!std::isfinite(weight) || weight < 0) fail("a sample_weight is {}", weight);
    total += weight;
  }
  if (total == 0) fail("every sample_weight is 0");
  return wide;
}

/// For each category of `from`, its position in `to`.
std::vector<double> translation(const ColumnInfo& from, const ColumnInfo& to) {
  const data::NameIndex index(to.categories);
  std::vector<double> codes;
  codes.reserve(from.categories.size());
  for (const std::string& category : from.categories) {
    const std::optional<size_t> position = index.find(category);
    codes.push_back(position ? static_cast<double>(*position) : unseen_category);
  }
  return codes;
}

}  // namespace

void expect_usable(const Tensor& x, const Columns& columns, const Table& given, const Traits& traits,
                   const JitOptions& options) {
  const int64_t width = x.shape()[1];
  with_floats(x, [&](auto elements) {
    for (size_t column = 0; column < columns.size() && !traits.allows_unseen_categories; ++column)
      for (size_t i = column; i < elements.size() && !columns[column].categories.empty(); i += width)
        if (elements[i] < 0)
          fail("x has a category that fit did not see in {}", place(i, width, columns, given));
    if (is_usable(x, traits.allows_nan, options)) return;
    for (size_t i = 0; i < elements.size(); ++i) {
      if (std::isinf(elements[i]))
        fail("x has an infinity, or a number too large for {}, in {}", name_of(x.dtype()),
             place(i, width, columns, given));
      if (std::isnan(elements[i]) && !traits.allows_nan)
        fail("x has a NaN in {}; put a SimpleImputer first, or drop such rows",
             place(i, width, columns, given));
    }
  });
}

std::string list_unseen_categories(const Tensor& x, const Columns& columns, const Table& given) {
  constexpr int most_listed = 10;
  std::string list;
  for (int64_t column = 0, listed = 0; column < std::ssize(columns) && listed < most_listed; ++column) {
    for (int64_t row = 0; row < x.shape()[0] && !columns[column].categories.empty(); ++row) {
      const int64_t position = row * x.shape()[1] + column;
      if (x.get(position).as<double>() != unseen_category) continue;
      list +=
          fmt::format("\n  there is an unseen category in {}", place(position, x.shape()[1], columns, given));
      ++listed;
      break;
    }
  }
  return list;
}

void check_categories(std::string_view estimator, const Value& x, const Columns& columns) {
  std::vector<bool> has_categories;
  for (const ColumnInfo& column : columns) has_categories.push_back(!column.categories.empty());
  if (std::ranges::count(has_categories, true) > 0)
    check(!((x < 0) && Tensor::from(has_categories)),
          fmt::format("{} takes no category that fit did not see", estimator));
}

Value checked_input(const Estimator& estimator, const Value& rows) {
  const std::string_view name = estimator.name();
  if (rows.rank() != 2 || rows.shape(1) != estimator.n_features_in())
    fail("{}: expected a matrix with {} features in each row, found {}", name, estimator.n_features_in(),
         to_string(rows.type()));
  Value x = cast(rows, estimator.dtype());
  const Traits traits = estimator.traits();
  if (!traits.checks_elements) return x;
  check(traits.allows_nan ? !isinf(x) : isfinite(x),
        fmt::format("{} takes no {}infinity", name, traits.allows_nan ? "" : "NaN (missing value) and no "));
  if (!traits.allows_unseen_categories) check_categories(name, x, estimator.columns_in());
  return x;
}

Samples check_samples(const Table& x, const Table& y, const Tensor& weights, const Traits& traits,
                      const JitOptions& options, Tensor& classes) {
  const Tensor matrix =
      x.values.rank() == 1 && traits.takes_vector ? x.values.reshape({x.rows(), 1}) : x.values;
  if (matrix.rank() != 2 || matrix.shape()[1] == 0)
    fail("x must be a matrix with a row for each sample, found {}", to_string(x.values.type()));
  if (x.rows() < traits.min_samples) fail("x needs at least {} rows, found {}", traits.min_samples, x.rows());
  Samples samples{as_floats(matrix), {}, check_weights(weights, x.rows(), traits), x, y};
  expect_usable(samples.x, x.columns, x, traits, options);
  if (traits.task == Task::classification) {
    check_targets(y, x.rows(), traits);
    samples.y = encode_labels(y, classes);
    if (classes.size() < traits.min_classes)
      fail("fit needs at least {} classes, but y has only {}", traits.min_classes, classes.size());
  } else if (traits.task == Task::regression) {
    if (!y.columns.empty() && !y.columns[0].categories.empty())
      fail("y must be numbers, but '{}' has categories", y.columns[0].name);
    samples.y = as_type(check_targets(y, x.rows(), traits), samples.x.dtype());
    if (!is_usable(samples.y, /*allows_nan=*/false, options)) fail("y has an infinity");
  }
  return samples;
}

Tensor finite_matrix(std::string_view caller, const Table& x, const JitOptions& options) {
  try {
    Tensor classes;
    return as_type(check_samples(x, {}, {}, {}, options, classes).x, f64);
  } catch (const Error& error) {
    fail("{}: {}", caller, error.what());
  }
}

Tensor align(const Table& table, const Columns& wanted) {
  std::vector<std::string> names;
  for (const ColumnInfo& column : wanted) names.push_back(column.name);
  const Table chosen = table.select(names);
  Tensor result = as_floats(chosen.values);
  for (size_t column = 0; column < wanted.size(); ++column) {
    const ColumnInfo &from = chosen.columns[column], &to = wanted[column];
    if (from.categories == to.categories) continue;
    const std::vector<double> codes = translation(from, to);
    with_floats(result, [&](auto elements) {
      for (size_t i = column; i < elements.size(); i += wanted.size()) {
        if (std::isnan(elements[i])) continue;  // a column of blanks is of either kind
        if (from.categories.empty() || to.categories.empty())
          fail("column '{}' had {} in fit, and has {} now", to.name,
               to.categories.empty() ? "numbers" : "categories",
               to.categories.empty() ? "categories" : "numbers");
        const bool is_known = elements[i] >= 0 && elements[i] < codes.size();
        elements[i] = is_known ? codes[static_cast<size_t>(elements[i])] : unseen_category;
      }
    });
  }
  return result;
}

}  // namespace weft::ml
