#include "trees/options.h"

#include <cmath>

#include "core/class_weight.h"
#include "core/host.h"
#include "weft/runtime/fail.h"

namespace weft::ml::trees {
namespace {

/// A least number of rows, for which fractions round up.
int64_t least_rows(std::string_view name, Portion portion, int64_t rows, int64_t least) {
  if (portion.rule == Portion::automatic) return least;
  if (portion.rule == Portion::count)
    expect_option(portion.amount >= least, name, portion.amount, fmt::format("at least {}", least));
  const int64_t count = count_of(name, portion, rows, least);
  return std::max<int64_t>(least,
                           portion.rule == Portion::fraction ? std::ceil(portion.amount * rows) : count);
}

}  // namespace

void expect_option(bool holds, std::string_view name, double value, std::string_view what) {
  if (!holds) fail("{} is {}, but must be {}", name, value, what);
}

int64_t count_of(std::string_view name, Portion portion, double total, Portion usual) {
  if (portion.rule == Portion::automatic) portion = usual;
  double count = portion.amount;
  if (portion.rule == Portion::count) {
    expect_option(count >= 1, name, count, "at least 1");
  } else if (portion.rule == Portion::fraction) {
    expect_option(count > 0 && count <= 1, name, count, "an integer, or a fraction in (0, 1]");
    count *= total;
  } else {
    count = portion.rule == Portion::sqrt ? std::sqrt(total) : std::log2(total);
  }
  return static_cast<int64_t>(std::clamp<double>(count, 1, INT32_MAX));
}

Growth growth_of(const DecisionTreeOptions& options, const Shape& shape, Portion usual_features) {
  const Growth growth{
      options.splitter,
      options.max_depth.value_or(INT64_MAX),
      least_rows("min_samples_split", options.min_samples_split, shape[0], 2),
      least_rows("min_samples_leaf", options.min_samples_leaf, shape[0], 1),
      options.min_weight_fraction_leaf,
      std::min(shape[1], count_of("max_features", options.max_features, shape[1], usual_features)),
      options.max_leaf_nodes.value_or(INT64_MAX),
      options.min_impurity_decrease,
      options.ccp_alpha};
  expect_option(growth.max_depth >= 1, "max_depth", growth.max_depth, "at least 1");
  expect_option(growth.max_leaf_nodes >= 2, "max_leaf_nodes", growth.max_leaf_nodes, "at least 2");
  expect_option(growth.min_weight_fraction_leaf >= 0 && growth.min_weight_fraction_leaf <= 0.5,
                "min_weight_fraction_leaf", growth.min_weight_fraction_leaf, "in [0, 0.5]");
  expect_option(growth.min_impurity_decrease >= 0, "min_impurity_decrease", growth.min_impurity_decrease,
                "at least 0");
  expect_option(growth.ccp_alpha >= 0, "ccp_alpha", growth.ccp_alpha, "at least 0");
  return growth;
}

Traits traits_of(Task task) {
  Traits traits{.task = task, .methods = {Method::predict}, .allows_nan = true, .takes_sample_weight = true};
  if (task == Task::classification) traits.methods.push_back(Method::predict_proba);
  traits.is_multi_output = task == Task::regression;
  return traits;
}

Supervision::Supervision(const Samples& samples, const Tensor* classes, std::optional<Criterion> criterion)
    : weights(samples.is_weighted() ? to_doubles(samples.weights) : std::vector<double>(samples.rows(), 1)),
      criterion_(criterion.value_or(classes != nullptr ? Criterion::gini : Criterion::squared_error)),
      y_(classes != nullptr ? samples.y : as_type(samples.y, f64)) {
  if (classes != nullptr) {
    if (criterion_ > Criterion::entropy) fail("a classifier's criterion must be gini or entropy");
    classes_ = classes->to_vector<int64_t>();
    return;
  }
  if (criterion_ <= Criterion::entropy)
    fail("a regressor's criterion must be squared_error, absolute_error or poisson");
  if (y_.size() == 0) fail("y has no columns");
  if (criterion_ != Criterion::poisson) return;
  const auto [least, greatest] = std::ranges::minmax(y_.span<double>());
  if (least < 0 || greatest == 0) fail("for the criterion poisson, y must not be negative, nor all 0");
}

Targets Supervision::targets(std::span<const double> row_weights) const {
  if (classes_.empty()) return {criterion_, y_.size() / y_.shape()[0], {}, y_.span<double>(), row_weights};
  return {criterion_, std::ssize(classes_), y_.span<int64_t>(), {}, row_weights};
}

void Supervision::weigh_classes(const ClassWeight& rule, std::span<double> row_weights,
                                std::span<const double> counts) const {
  if (is_uniform(rule)) return;
  if (classes_.empty()) fail("a regressor takes no class_weight");
  const std::span<const int64_t> labels = y_.span<int64_t>();
  apply_factors(class_factors(rule, classes_, labels, counts), labels, row_weights);
}

}  // namespace weft::ml::trees
