#include "trees/node.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace weft::ml::trees {

void Node::load(const Targets& targets, std::span<const int32_t> members) {
  criterion = targets.criterion;
  rows = members;
  weights.resize(rows.size());
  double total = 0;
  for (size_t i = 0; i < rows.size(); ++i) total += weights[i] = targets.weights[rows[i]];
  weight = total;
  value.assign(targets.width, 0);
  totals.assign(targets.width, 0);
  if (!targets.labels.empty()) return load_classes(targets);
  layout = targets.width == 1 ? Layout::scalar : Layout::vector;
  scale = 1.0 / targets.width;
  amounts.resize(rows.size() * targets.width);
  criterion == Criterion::absolute_error ? load_medians(targets) : load_means(targets);
}

void Node::load_classes(const Targets& targets) {
  labels.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    labels[i] = targets.labels[rows[i]];
    totals[labels[i]] += weights[i];
  }
  const bool is_gini = criterion == Criterion::gini;
  impurity = 0;
  for (int64_t label = 0; label < targets.width; ++label) {
    const double share = value[label] = totals[label] / weight;
    if (share > 0) impurity += share * (is_gini ? 1 - share : -std::log2(share));
  }
  layout = Layout::classes;
  scale = is_gini ? 1 : std::numbers::log2e;
  if (!is_gini || targets.width != 2) return;

  // Gini's impurity of two classes is twice the variance of the label, which takes one sum.
  layout = Layout::scalar;
  scale = 2;
  totals = {0};
  amounts.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) amounts[i] = weights[i] * (labels[i] - value[1]);
}

void Node::load_means(const Targets& targets) {
  const int64_t width = targets.width;
  double loss = 0;
  for (int64_t output = 0; output < width; ++output) {
    const auto target = [&](size_t i) { return targets.values[rows[i] * width + output]; };
    // Measured from one of them, equal targets have exactly their own mean, and no impurity.
    const double origin = target(0);
    double sum = 0, total = 0;
    for (size_t i = 0; i < rows.size(); ++i) sum += weights[i] * (target(i) - origin);
    const double mean = value[output] = origin + sum / weight;
    for (size_t i = 0; i < rows.size(); ++i) {
      const double y = criterion == Criterion::poisson ? target(i) : target(i) - mean;
      const double amount = amounts[i * width + output] = weights[i] * y;
      total += amount;
      loss += amount * (criterion != Criterion::poisson ? y : y > 0 ? std::log(y / mean) : 0);
    }
    totals[output] = total;
  }
  impurity = loss * scale / weight;
}

void Node::load_medians(const Targets& targets) {
  const int64_t width = targets.width;
  Weighted items(rows.size());
  double loss = 0;
  for (int64_t output = 0; output < width; ++output) {
    const auto target = [&](size_t i) { return targets.values[rows[i] * width + output]; };
    for (size_t i = 0; i < rows.size(); ++i) items[i] = {target(i), weights[i]};
    value[output] = weighted_quantile(items, 0.5, /*averages=*/true);
    for (size_t i = 0; i < rows.size(); ++i) {
      amounts[i * width + output] = target(i) - value[output];
      loss += weights[i] * std::abs(amounts[i * width + output]);
    }
  }
  impurity = loss * scale / weight;
}

double weighted_quantile(Weighted& items, double share, bool averages) {
  std::ranges::sort(items);
  double total = 0, below = 0;
  for (const auto& item : items) total += item.second;
  for (size_t i = 0; i + 1 < items.size(); ++i) {
    below += items[i].second;
    if (below < share * total) continue;
    const bool is_exact = below - share * total <= std::numeric_limits<double>::epsilon() * total;
    return averages && is_exact ? items[i].first / 2 + items[i + 1].first / 2 : items[i].first;
  }
  return items.back().first;
}

double interpolated_quantile(std::vector<double> values, double share) {
  const double position = share * static_cast<double>(values.size() - 1);
  const auto lower = static_cast<size_t>(position);
  const auto at = values.begin() + lower;
  std::ranges::nth_element(values, at);
  return at + 1 == values.end() ? *at
                                : std::lerp(*at, *std::min_element(at + 1, values.end()), position - lower);
}

}  // namespace weft::ml::trees
