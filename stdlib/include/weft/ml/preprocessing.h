#pragma once

#include "weft/ml/estimator.h"

namespace weft::ml {

/// For `StandardScaler`.
struct StandardScalerOptions {
  bool with_mean = true, with_std = true;  ///< whether it subtracts `mean`, and divides by `scale`
};

/// Gives each column the mean 0 and the variance 1. A constant column is only shifted, and NaN stays NaN.
class StandardScaler : public Model<StandardScaler> {
 public:
  static constexpr std::string_view type_name = "StandardScaler";
  explicit StandardScaler(StandardScalerOptions options = {}) : options_(options) {}
  Traits traits() const override;
  Columns columns_out() const override;

  /// Of each column, by weight and without its NaNs. It is found whatever the options.
  const Tensor& mean() const { return fitted(mean_); }
  /// Of each column, likewise. The divisor is n, not n - 1.
  const Tensor& var() const { return fitted(var_); }
  /// The square root of `var`, or 1 for a constant column.
  const Tensor& scale() const { return fitted(scale_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  StandardScalerOptions options_;
  Tensor mean_, var_, scale_;
};

/// For `MinMaxScaler`.
struct MinMaxScalerOptions {
  std::pair<double, double> feature_range = {0, 1};  ///< where a column's least and greatest values go
  /// Whether later data is kept within that range too.
  bool clip = false;
};

/// Maps the range of each column onto one range. A constant column goes to its start, and NaN stays NaN.
class MinMaxScaler : public Model<MinMaxScaler> {
 public:
  static constexpr std::string_view type_name = "MinMaxScaler";
  explicit MinMaxScaler(MinMaxScalerOptions options = {}) : options_(std::move(options)) {}
  Traits traits() const override;
  Columns columns_out() const override;

  /// The least of each column in `fit`; NaN if it had only NaN.
  const Tensor& data_min() const { return fitted(data_min_); }
  /// The greatest, likewise.
  const Tensor& data_max() const { return fitted(data_max_); }
  /// The width of `feature_range` over that of each column, which counts as 1 if the column is constant.
  const Tensor& scale() const { return fitted(scale_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  MinMaxScalerOptions options_;
  Tensor data_min_, data_max_, scale_;
};

/// What a column is filled with. Of equally frequent values, `most_frequent` takes the least.
enum class ImputeStrategy : uint8_t { mean, median, most_frequent, constant };

/// For `SimpleImputer`.
struct SimpleImputerOptions {
  ImputeStrategy strategy = ImputeStrategy::mean;  ///< `mean` and `median` refuse categories
  /// For `constant`. A column of categories gets the category "missing_value" instead.
  double fill_value = 0;
  /// Whether it appends, for each column that had a NaN in `fit`, one that is 1 where the value is missing.
  bool add_indicator = false;
  /// Whether a column that was all NaN in `fit` is filled with `fill_value`. Otherwise it is dropped.
  bool keep_empty_features = false;
};

/// Replaces NaN.
class SimpleImputer : public Model<SimpleImputer> {
 public:
  static constexpr std::string_view type_name = "SimpleImputer";
  explicit SimpleImputer(SimpleImputerOptions options = {}) : options_(options) {}
  Traits traits() const override;
  Columns columns_out() const override { return fitted(columns_out_); }

  /// What each column is filled with; NaN for one that is dropped.
  const Tensor& statistics() const { return fitted(statistics_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  SimpleImputerOptions options_;
  Tensor statistics_;
  std::vector<int64_t> kept_, indicated_;
  Columns columns_out_;
};

/// For `PolynomialFeatures`.
struct PolynomialFeaturesOptions {
  int64_t degree = 2;  ///< the most factors in a product; 0 needs `include_bias`
  /// Whether no feature is multiplied by itself.
  bool interaction_only = false;
  /// Whether the first column is all ones.
  bool include_bias = true;
};

/// All products of features up to a degree: 1, a, b, a², ab, b².
class PolynomialFeatures : public Model<PolynomialFeatures> {
 public:
  static constexpr std::string_view type_name = "PolynomialFeatures";
  explicit PolynomialFeatures(PolynomialFeaturesOptions options = {}) : options_(options) {}
  Traits traits() const override { return {.methods = {Method::transform}}; }
  Columns columns_out() const override;

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;

  PolynomialFeaturesOptions options_;
  /// The features of each product, `degree` at a time. One past the last feature stands for 1.
  std::vector<int64_t> factors_;
};

/// What `transform` does with a value that `fit` did not see.
enum class HandleUnknown : uint8_t {
  error,
  ignore  ///< all of the feature's columns are 0
};
/// No feature, every feature, or those with exactly two categories.
enum class Drop : uint8_t { none, first, if_binary };

/// For `OneHotEncoder`.
struct OneHotEncoderOptions {
  /// Which features lose the column of their first category.
  Drop drop = Drop::none;
  /// With `ignore`, an unknown value looks like the dropped category, if there is one.
  HandleUnknown handle_unknown = HandleUnknown::error;
};

/// A column of zeros and ones for each distinct value of each feature, sorted by number or by text. NaN is a
/// value like any other, and the last.
class OneHotEncoder : public Model<OneHotEncoder> {
 public:
  static constexpr std::string_view type_name = "OneHotEncoder";
  explicit OneHotEncoder(OneHotEncoderOptions options = {}) : options_(options) {}
  Traits traits() const override;
  Columns columns_out() const override;

  /// The distinct values of each feature.
  const std::vector<std::vector<double>>& categories() const { return fitted(categories_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  int64_t n_features_out() const override;
  int64_t block_rows() const override { return 512; }
  /// Whether the feature's first category has no column.
  bool drops(size_t feature) const;
  Value decode(const Value& x) const;

  OneHotEncoderOptions options_;
  std::vector<std::vector<double>> categories_;
};

/// Maps a vector of labels to their i64 positions in `classes()`, which are sorted by number or by text, and
/// back.
class LabelEncoder : public Model<LabelEncoder> {
 public:
  static constexpr std::string_view type_name = "LabelEncoder";
  Traits traits() const override;
  Columns columns_out() const override;

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive&) override {}
  int64_t block_rows() const override { return 512; }
};

}  // namespace weft::ml
