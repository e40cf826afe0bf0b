#include "trees/objective.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace weft::ml::trees {

using enum BoostingLoss;

namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();
// A leaf whose rows are all this sure of their class takes no step.
constexpr double least_curvature = 1e-150;

double mean_of(std::span<const double> weights, const auto& term) {
  double sum = 0, total = 0;
  for (size_t row = 0; row < weights.size(); ++row) {
    if (weights[row] == 0) continue;
    sum += weights[row] * term(row);
    total += weights[row];
  }
  return sum / total;
}

Weighted weighted(std::span<const double> weights, const auto& term) {
  Weighted items;
  for (size_t row = 0; row < weights.size(); ++row)
    if (weights[row] > 0) items.emplace_back(term(row), weights[row]);
  return items;
}

}  // namespace

Traits boosting_traits(Task task) {
  Traits traits{.task = task, .methods = {Method::predict}, .takes_sample_weight = true};
  if (task == Task::regression) return traits;
  traits.methods.insert(traits.methods.end(), {Method::predict_proba, Method::decision_function});
  traits.min_classes = 2;
  return traits;
}

Objective::Objective(BoostingLoss loss, double alpha, std::vector<double> y, int64_t outputs)
    : loss_(loss),
      alpha_(alpha),
      y_(std::move(y)),
      outputs_(outputs),
      raw_(y_.size() * outputs),
      residuals_(raw_.size()) {}

std::vector<double> Objective::start(std::span<const double> weights, bool is_weighted) {
  const auto target = [&](size_t row) { return y_[row]; };
  const auto prior = [&](int64_t label) {
    return std::clamp(mean_of(weights, [&](size_t row) { return y_[row] == label ? 1.0 : 0.0; }), epsilon,
                      1 - epsilon);
  };
  std::vector<double> constant(outputs_);
  if (outputs_ > 1) {
    for (int64_t label = 0; label < outputs_; ++label) constant[label] = std::log(prior(label));
    const double centre = std::reduce(constant.begin(), constant.end()) / outputs_;
    for (double& each : constant) each -= centre;
  } else if (loss_ == log_loss || loss_ == exponential) {
    constant[0] = std::log(prior(1) / (1 - prior(1))) / (loss_ == exponential ? 2 : 1);
  } else if (loss_ == squared_error) {
    constant[0] = mean_of(weights, target);
  } else {
    const double share = loss_ == quantile ? alpha_ : 0.5;
    Weighted items = weighted(weights, target);
    std::vector<double> values(items.size());
    std::ranges::transform(items, values.begin(), [](const auto& item) { return item.first; });
    constant[0] = is_weighted ? weighted_quantile(items, share) : interpolated_quantile(values, share);
  }
  for (size_t i = 0; i < raw_.size(); ++i) raw_[i] = constant[i % outputs_];
  return constant;
}

double Objective::log_sum_exp(size_t row) const {
  const auto scores = std::span(raw_).subspan(row * outputs_, outputs_);
  const double largest = std::ranges::max(scores);
  double total = 0;
  for (const double score : scores) total += std::exp(score - largest);
  return largest + std::log(total);
}

double Objective::loss_of(size_t row) const {
  if (outputs_ > 1) return log_sum_exp(row) - raw_[row * outputs_ + static_cast<int64_t>(y_[row])];
  const double error = y_[row] - raw_[row], size = std::abs(error), against = (1 - 2 * y_[row]) * raw_[row];
  switch (loss_) {
    case log_loss: return 2 * (std::max(against, 0.0) + std::log1p(std::exp(-std::abs(against))));
    case exponential: return std::exp(against);
    case squared_error: return error * error;
    case absolute_error: return size;
    case huber: return size <= huber_delta_ ? error * error / 2 : huber_delta_ * (size - huber_delta_ / 2);
    default: break;
  }
  return error * (error >= 0 ? alpha_ : alpha_ - 1);
}

double Objective::residual_of(size_t row) const {
  const double error = y_[row] - raw_[row], sign = 2 * y_[row] - 1;
  switch (loss_) {
    case log_loss: return sign / (1 + std::exp(sign * raw_[row]));
    case exponential: return sign * std::exp(-sign * raw_[row]);
    case squared_error: return error;
    case absolute_error: return error >= 0 ? 1 : -1;
    case huber: return std::clamp(error, -huber_delta_, huber_delta_);
    default: break;
  }
  return error >= 0 ? alpha_ : alpha_ - 1;
}

void Objective::begin_stage(std::span<const double> weights) {
  const size_t rows = y_.size();
  if (loss_ == huber) {
    Weighted sizes = weighted(weights, [&](size_t row) { return std::abs(y_[row] - raw_[row]); });
    huber_delta_ = weighted_quantile(sizes, alpha_);
  }
  for (size_t row = 0; row < rows; ++row) {
    if (outputs_ == 1) {
      residuals_[row] = residual_of(row);
      continue;
    }
    const double total = log_sum_exp(row);
    for (int64_t label = 0; label < outputs_; ++label)
      residuals_[label * rows + row] =
          (y_[row] == label ? 1 : 0) - std::exp(raw_[row * outputs_ + label] - total);
  }
}

// A leaf's value is still the mean of its residuals.
void Objective::newton_steps(Tree& tree, int64_t output, std::span<const int32_t> leaves,
                             std::span<const double> weights) const {
  std::vector<double> curvatures(tree.node_count());
  const std::span<const double> gradients = residuals(output);
  for (size_t row = 0; row < leaves.size(); ++row) {
    const double size = std::abs(gradients[row]);
    if (weights[row] > 0)
      curvatures[leaves[row]] += weights[row] * (loss_ == exponential ? size : size * (1 - size));
  }
  const double damping = outputs_ > 1 ? (outputs_ - 1.0) / outputs_ : 1;
  for (int64_t node = 0; node < tree.node_count(); ++node) {
    if (!tree.is_leaf(node)) continue;
    const double curvature = curvatures[node] / tree.weighted_n_node_samples[node];
    tree.value[node] = curvature < least_curvature ? 0 : tree.value[node] * damping / curvature;
  }
}

void Objective::quantile_steps(Tree& tree, std::span<const int32_t> leaves,
                               std::span<const double> weights) const {
  std::vector<Weighted> errors(tree.node_count());
  for (size_t row = 0; row < leaves.size(); ++row)
    if (weights[row] > 0) errors[leaves[row]].emplace_back(y_[row] - raw_[row], weights[row]);
  for (int64_t node = 0; node < tree.node_count(); ++node) {
    if (!tree.is_leaf(node)) continue;
    const double centre = weighted_quantile(errors[node], loss_ == quantile ? alpha_ : 0.5);
    // Huber's loss goes on from the median, by the mean of the clipped errors.
    double pull = 0;
    if (loss_ == huber)
      for (const auto& [error, weight] : errors[node])
        pull += weight * std::clamp(error - centre, -huber_delta_, huber_delta_);
    tree.value[node] = centre + pull / tree.weighted_n_node_samples[node];
  }
}

void Objective::step(Tree& tree, int64_t output, std::span<const int32_t> leaves,
                     std::span<const double> weights, double rate) {
  if (loss_ == log_loss || loss_ == exponential)
    newton_steps(tree, output, leaves, weights);
  else if (loss_ != squared_error)
    quantile_steps(tree, leaves, weights);
  for (size_t row = 0; row < leaves.size(); ++row)
    raw_[row * outputs_ + output] += rate * tree.value[leaves[row]];
}

double Objective::loss(std::span<const double> weights) const {
  return mean_of(weights, [&](size_t row) { return loss_of(row); });
}

}  // namespace weft::ml::trees
