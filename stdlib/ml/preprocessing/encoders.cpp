#include <fmt/core.h>

#include <cmath>
#include <set>

#include "core/host.h"
#include "numeric/matrix.h"
#include "weft/ml/preprocessing.h"
#include "weft/ops.h"

namespace weft::ml {
namespace {

// Up to so many features, each has a check of its own, whose message names it.
constexpr size_t max_named_checks = 32;

/// The text of a value: its category, or else the number.
std::string text_of(double value, const Columns& columns, size_t column) {
  if (!columns.empty() && value >= 0 && value < columns[column].categories.size())
    return columns[column].categories[static_cast<size_t>(value)];
  return std::isnan(value) ? "nan" : fmt::format("{}", value);
}

/// The distinct values of a column in order, with NaN last.
Vector distinct_in(const Tensor& x, const Columns& columns, size_t column) {
  std::set<double> found;
  bool has_nan = false;
  with_floats(x, [&](auto all) {
    for (size_t i = column; i < all.size(); i += x.shape()[1]) {
      has_nan |= std::isnan(all[i]);
      if (!std::isnan(all[i])) found.insert(all[i]);
    }
  });
  Vector values(found.begin(), found.end());
  if (!columns.empty() && !columns[column].categories.empty())
    std::ranges::sort(values, {}, [&](double value) { return text_of(value, columns, column); });
  if (has_nan) values.push_back(std::numeric_limits<double>::quiet_NaN());
  return values;
}

Value matches(const Value& x, const Vector& values) {
  const Value wanted = constant(tensor_of(values, x.dtype()));
  return (x == wanted) || (isnan(x) && isnan(wanted));
}

}  // namespace

Traits OneHotEncoder::traits() const {
  return {.methods = {Method::transform, Method::inverse_transform},
          .allows_nan = true,
          .allows_unseen_categories = true};
}

void OneHotEncoder::learn(const Samples& samples) {
  categories_.assign(samples.features(), {});
  parallel_for(samples.features(),
               [&](int64_t j, int) { categories_[j] = distinct_in(samples.x, columns_in(), j); });
  require(n_features_out() > 0, "every feature is constant, and drop leaves no column");
}

bool OneHotEncoder::drops(size_t feature) const {
  return options_.drop == Drop::first ||
         (options_.drop == Drop::if_binary && categories_[feature].size() == 2);
}

int64_t OneHotEncoder::n_features_out() const {
  int64_t count = 0;
  for (size_t j = 0; j < categories_.size(); ++j) count += std::ssize(categories_[j]) - drops(j);
  return count;
}

Columns OneHotEncoder::columns_out() const {
  const Columns& inputs = columns_in();
  Columns columns;
  std::set<std::string> taken;
  for (size_t j = 0; j < inputs.size(); ++j) {
    for (size_t i = drops(j); i < categories_[j].size(); ++i) {
      std::string name = inputs[j].name + "_" + text_of(categories_[j][i], inputs, j);
      while (!taken.insert(name).second) name += "_";
      columns.push_back({name});
    }
  }
  return columns;
}

Value OneHotEncoder::apply(Method method, const Value& x) const {
  if (method == Method::inverse_transform) return decode(x);
  const auto hits = [&](bool with_dropped) {
    std::vector<int64_t> sources;
    Vector values;
    for (size_t j = 0; j < categories_.size(); ++j) {
      values.insert(values.end(), categories_[j].begin() + (!with_dropped && drops(j)), categories_[j].end());
      sources.resize(values.size(), static_cast<int64_t>(j));
    }
    return matches(index_select(x, 1, Tensor::from(sources)), values);
  };
  const auto complaint = [](std::string_view place) {
    return fmt::format(
        "OneHotEncoder: {} has a category that fit did not see; to allow it, fit again with unseen "
        "categories ignored (handle_unknown)",
        place);
  };
  if (options_.handle_unknown == HandleUnknown::error && categories_.size() > max_named_checks) {
    check(sum(hits(true), 1) == n_features_in(), complaint("a column"));
  } else if (options_.handle_unknown == HandleUnknown::error) {
    for (int64_t j = 0; j < n_features_in(); ++j)
      check(any(matches(slice(x, 1, j, j + 1), categories_[j]), 1),
            complaint(columns_in().empty() ? fmt::format("column {}", j)
                                           : fmt::format("column '{}'", columns_in()[j].name)));
  }
  return cast(hits(false), dtype());
}

// Columns that are all 0 stand for the dropped category, or else for an unknown one, which becomes NaN.
Value OneHotEncoder::decode(const Value& x) const {
  std::vector<Value> features;
  for (int64_t j = 0, begin = 0; j < n_features_in(); ++j) {
    Vector values = categories_[j];
    if (!drops(j)) values.insert(values.begin(), std::numeric_limits<double>::quiet_NaN());
    const Value own = slice(x, 1, begin, begin + std::ssize(values) - 1);
    features.push_back(index_select(tensor_of(values, dtype()), 0, argmax(pad(own, {1, 0}), 1)));
    begin += own.shape(1);
  }
  return stack(features, 1);
}

void OneHotEncoder::members(Archive& archive) {
  archive("drop", options_.drop)("handle_unknown", options_.handle_unknown)("categories", categories_);
  if (!is_fitted()) return;
  require(std::ssize(categories_) == n_features_in() && std::ranges::none_of(categories_, &Vector::empty),
          "its categories are damaged");
}

Traits LabelEncoder::traits() const {
  return {.methods = {Method::transform, Method::inverse_transform}, .takes_vector = true};
}

void LabelEncoder::learn(const Samples& samples) {
  require(samples.features() == 1, "expected a vector of labels");
  const Vector labels = distinct_in(samples.x, columns_in(), 0);
  const DType given = samples.inputs.values.dtype();
  require(
      is_float(given) || std::ranges::all_of(labels, [](double label) { return std::abs(label) < 0x1p53; }),
      "integer labels must be below 2^53");
  set_classes(tensor_of(labels, f64).to(given));
}

Columns LabelEncoder::columns_out() const {
  if (columns_in().empty()) return {};
  ColumnInfo column{columns_in()[0].name};
  for (const double label : to_doubles(classes()))
    column.categories.push_back(text_of(label, columns_in(), 0));
  return {column};
}

Value LabelEncoder::apply(Method method, const Value& x) const {
  if (method == Method::inverse_transform) {
    check((x >= 0) && (x < n_classes()) && (x == floor(x)),
          fmt::format("LabelEncoder: expected positions from 0 to {}", n_classes() - 1));
    return index_select(classes(), 0, cast(flatten(x), i64));
  }
  const Value hits = x == cast(classes(), dtype());
  check(any(hits, 1), "LabelEncoder: there is a label that fit did not see");
  return sum(where(hits, arange(n_classes()), 0), 1);
}

}  // namespace weft::ml
