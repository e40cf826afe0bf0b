// Transformers of numbers: scalers, the imputer and polynomial features.

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "core/host.h"
#include "numeric/statistics.h"
#include "weft/ml/preprocessing.h"
#include "weft/ops.h"

namespace weft::ml {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t max_products = 1 << 24;

/// The same names, for columns that are now numbers.
Columns as_numbers(Columns columns) {
  for (ColumnInfo& column : columns) column.categories.clear();
  return columns;
}

/// The elements of a column that are not NaN.
Vector present_in(const Tensor& x, int64_t column) {
  Vector present;
  with_floats(x, [&](auto all) {
    for (size_t i = column; i < all.size(); i += x.shape()[1])
      if (!std::isnan(all[i])) present.push_back(all[i]);
  });
  return present;
}

double median_of(Vector values) {
  const auto upper = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, upper);
  return values.size() % 2 == 1 ? *upper : std::midpoint(*std::max_element(values.begin(), upper), *upper);
}

/// Of equally frequent values, the least number, or the category with the least text.
double mode_of(Vector values, const std::vector<std::string>& categories) {
  std::ranges::sort(values);
  const auto is_category = [&](double value) { return value >= 0 && value < categories.size(); };
  double mode = values[0];
  for (auto begin = values.begin(), end = begin, most = begin; begin != values.end(); begin = end) {
    end = std::upper_bound(begin, values.end(), *begin);
    const auto count = end - begin, best = most - values.begin();
    if (count > best || (count == best && is_category(*begin) && is_category(mode) &&
                         categories[static_cast<size_t>(*begin)] < categories[static_cast<size_t>(mode)])) {
      mode = *begin;
      most = values.begin() + count;
    }
  }
  return mode;
}

}  // namespace

Traits StandardScaler::traits() const {
  return {.methods = {Method::transform, Method::inverse_transform},
          .allows_nan = true,
          .takes_sample_weight = true};
}

Columns StandardScaler::columns_out() const { return as_numbers(columns_in()); }

void StandardScaler::learn(const Samples& samples) {
  const Moments moments = column_moments(samples.x, samples.weights, jit_options());
  Vector scales;
  for (size_t j = 0; j < moments.mean.size(); ++j) {
    const double spread = std::sqrt(moments.variance[j]);
    require(!std::isinf(spread), "the data is so large that its variance overflows");
    // No more than rounding leaves of a constant.
    scales.push_back(spread <= 4 * epsilon_of(f64) * std::abs(moments.mean[j]) ? 1 : spread);
  }
  mean_ = tensor_of(moments.mean, dtype());
  var_ = tensor_of(moments.variance, dtype());
  scale_ = tensor_of(scales, dtype());
}

Value StandardScaler::apply(Method method, const Value& x) const {
  if (method == Method::transform) {
    const Value centered = options_.with_mean ? x - mean_ : x;
    return options_.with_std ? centered / scale_ : centered;
  }
  const Value stretched = options_.with_std ? x * scale_ : x;
  return options_.with_mean ? stretched + mean_ : stretched;
}

void StandardScaler::members(Archive& archive) {
  archive("with_mean", options_.with_mean)("with_std", options_.with_std)("mean", mean_)("var", var_)("scale",
                                                                                                      scale_);
}

Traits MinMaxScaler::traits() const {
  return {.methods = {Method::transform, Method::inverse_transform}, .allows_nan = true};
}

Columns MinMaxScaler::columns_out() const { return as_numbers(columns_in()); }

void MinMaxScaler::learn(const Samples& samples) {
  const auto [start, end] = options_.feature_range;
  require(start < end, "feature_range must start below its end");
  const int64_t width = samples.features();
  Vector low(width, std::numeric_limits<double>::infinity()), high(width, -low[0]), scales(width);
  with_floats(samples.x, [&](auto all) {
    for (int64_t i = 0; i < samples.rows(); ++i) {
      for (int64_t j = 0; j < width; ++j) {
        low[j] = std::min<double>(low[j], all[i * width + j]);
        high[j] = std::max<double>(high[j], all[i * width + j]);
      }
    }
  });
  for (int64_t j = 0; j < width; ++j) {
    if (low[j] > high[j]) low[j] = high[j] = not_a_number;
    scales[j] = (end - start) / (high[j] - low[j] < 10 * epsilon_of(dtype()) ? 1 : high[j] - low[j]);
  }
  data_min_ = tensor_of(low, dtype());
  data_max_ = tensor_of(high, dtype());
  scale_ = tensor_of(scales, dtype());
}

Value MinMaxScaler::apply(Method method, const Value& x) const {
  const auto [start, end] = options_.feature_range;
  if (method == Method::inverse_transform) return (x - start) / scale_ + data_min_;
  const Value scaled = (x - data_min_) * scale_ + start;
  return options_.clip ? clip(scaled, start, end) : scaled;
}

void MinMaxScaler::members(Archive& archive) {
  archive("start", options_.feature_range.first)("end", options_.feature_range.second)("clip", options_.clip);
  archive("data_min", data_min_)("data_max", data_max_)("scale", scale_);
}

Traits SimpleImputer::traits() const {
  return {.methods = {Method::transform}, .allows_nan = true, .allows_unseen_categories = true};
}

void SimpleImputer::learn(const Samples& samples) {
  const ImputeStrategy strategy = options_.strategy;
  const int64_t width = samples.features();
  require(std::isfinite(options_.fill_value), "fill_value must be finite");
  Columns columns = columns_in();
  columns.resize(width);
  const Moments moments = column_moments(samples.x, {}, jit_options());
  Vector fills(width, options_.fill_value);
  parallel_for(width, [&](int64_t j, int) {
    std::vector<std::string>& categories = columns[j].categories;
    if (!categories.empty() && (strategy == ImputeStrategy::mean || strategy == ImputeStrategy::median))
      refuse(fmt::format("column '{}' has categories, so the strategy must be most_frequent or constant",
                         columns[j].name));
    if (moments.count[j] == 0 && !options_.keep_empty_features) {
      fills[j] = not_a_number;
    } else if (moments.count[j] > 0 && strategy != ImputeStrategy::constant) {
      fills[j] = strategy == ImputeStrategy::mean     ? moments.mean[j]
                 : strategy == ImputeStrategy::median ? median_of(present_in(samples.x, j))
                                                      : mode_of(present_in(samples.x, j), categories);
    } else if (!categories.empty()) {
      fills[j] = std::ranges::find(categories, "missing_value") - categories.begin();
      if (fills[j] == categories.size()) categories.emplace_back("missing_value");
    }
  });

  kept_ = indicated_ = {};
  columns_out_.clear();
  for (int64_t j = 0; j < width; ++j) {
    if (!std::isnan(fills[j])) kept_.push_back(j);
    if (options_.add_indicator && moments.count[j] < samples.rows()) indicated_.push_back(j);
  }
  require(!kept_.empty(), "every value is missing");
  if (std::ssize(kept_) < width)
    warn(fmt::format("{} of the columns have no value at all, and are dropped", width - std::ssize(kept_)));
  statistics_ = tensor_of(fills, dtype());
  if (columns_in().empty()) return;
  for (const int64_t j : kept_) columns_out_.push_back(columns[j]);
  for (const int64_t j : indicated_) columns_out_.push_back({"missingindicator_" + columns[j].name});
}

Value SimpleImputer::apply(Method, const Value& x) const {
  Value filled = where(isnan(x), statistics_, x);
  if (std::ssize(kept_) < n_features_in()) filled = index_select(filled, 1, Tensor::from(kept_));
  if (indicated_.empty()) return filled;
  return concat({filled, cast(isnan(index_select(x, 1, Tensor::from(indicated_))), dtype())}, 1);
}

void SimpleImputer::members(Archive& archive) {
  archive("strategy", options_.strategy)("fill_value", options_.fill_value)("add_indicator",
                                                                            options_.add_indicator);
  archive("keep_empty_features", options_.keep_empty_features)("statistics", statistics_)("kept", kept_);
  archive("indicated", indicated_)("columns_out", columns_out_);
}

void PolynomialFeatures::learn(const Samples& samples) {
  require(options_.degree > 0 || (options_.degree == 0 && options_.include_bias),
          "the degree must be positive");
  const int64_t width = samples.features(), length = std::max<int64_t>(options_.degree, 1);
  require(length <= max_products, "the degree is too large");
  factors_.assign(length, width);
  // Each product of one degree is extended by each feature from its last one on.
  for (int64_t degree = 0, begin = 0; degree < options_.degree; ++degree) {
    for (const int64_t end = std::ssize(factors_); begin < end; begin += length) {
      for (int64_t next = degree == 0 ? 0 : factors_[begin + degree - 1] + options_.interaction_only;
           next < width; ++next) {
        if (std::ssize(factors_) > max_products)
          refuse(fmt::format("{} features have too many products of degree {}", width, length));
        for (int64_t i = 0; i < length; ++i) factors_.push_back(i == degree ? next : factors_[begin + i]);
      }
    }
  }
  if (!options_.include_bias) factors_.erase(factors_.begin(), factors_.begin() + length);
}

Columns PolynomialFeatures::columns_out() const {
  const Columns& inputs = columns_in();
  const int64_t length = std::max<int64_t>(options_.degree, 1);
  Columns columns;
  for (auto product = factors_.begin(); !inputs.empty() && factors_.end() - product >= length;
       product += length) {
    std::string name;
    for (auto factor = product; factor != product + length && *factor < std::ssize(inputs);) {
      const auto power = std::count(factor, product + length, *factor);
      name += fmt::format("{}{}{}", name.empty() ? "" : " ", inputs.at(*factor).name,
                          power > 1 ? fmt::format("^{}", power) : "");
      factor += power;
    }
    columns.push_back({name.empty() ? "1" : name});
  }
  return columns;
}

Value PolynomialFeatures::apply(Method, const Value& x) const {
  const Value factors = reshape(Tensor::from(factors_), {-1, std::max<int64_t>(options_.degree, 1)});
  return prod(index_select(pad(x, {0, 1}, {.value = 1}), 1, factors), 2);
}

void PolynomialFeatures::members(Archive& archive) {
  archive("degree", options_.degree)("interaction_only", options_.interaction_only);
  archive("include_bias", options_.include_bias)("factors", factors_);
}

}  // namespace weft::ml
