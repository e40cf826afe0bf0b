#include <cmath>

#include "trees/options.h"
#include "weft/ml/boosting.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"

namespace weft::ml {

using namespace trees;

namespace {

int64_t class_of(const Tree& tree, int64_t node) {
  const auto shares = std::span(tree.value).subspan(node * tree.width, tree.width);
  return std::ranges::max_element(shares) - shares.begin();
}

}  // namespace

Traits AdaBoostClassifier::traits() const {
  return {.task = Task::classification,
          .methods = {Method::predict, Method::predict_proba, Method::decision_function},
          .takes_sample_weight = true};
}

void AdaBoostClassifier::learn(const Samples& samples) {
  trees_.clear();
  weights_.clear();
  errors_.clear();
  named([&] { boost(samples); });
}

void AdaBoostClassifier::boost(const Samples& samples) {
  expect_option(options_.n_estimators >= 1, "n_estimators", options_.n_estimators, "at least 1");
  expect_option(options_.learning_rate > 0 && std::isfinite(options_.learning_rate), "learning_rate",
                options_.learning_rate, "positive");
  const Growth growth = growth_of(options_.estimator, samples.x.shape());
  const Supervision supervision(samples, &classes(), options_.estimator.criterion);
  const Team team{threads(), [&](int64_t count, const Team::Task& task) { parallel_for(count, task); }};
  const Tensor x = as_features(samples.x);
  const std::vector<Feature> features = rank_features(x, team);
  const std::span<const int64_t> labels = samples.y.span<int64_t>();
  const double others = n_classes() - 1;

  std::vector<double> weights = supervision.weights;
  std::vector<bool> is_wrong(weights.size());
  for (int64_t round = 0; round < options_.n_estimators; ++round) {
    const double total = std::reduce(weights.begin(), weights.end());
    if (!std::isfinite(total))
      return report_no_convergence(
          fmt::format("the weights overflowed after {} trees; lower learning_rate", round));
    // No row may drop out by underflow.
    for (size_t row = 0; row < weights.size(); ++row)
      if (supervision.weights[row] > 0)
        weights[row] = std::max(weights[row] / total, std::numeric_limits<double>::epsilon());
    std::vector<double> seen = weights;
    supervision.weigh_classes(options_.estimator.class_weight, seen);
    Draws draws(options_.random_state, round);
    Tree tree = grow(features, supervision.targets(seen), growth, draws, team);

    double error = 0;
    for (size_t row = 0; row < weights.size(); ++row) {
      is_wrong[row] = class_of(tree, tree.leaf_of(x.data<float>() + row * samples.features())) != labels[row];
      if (is_wrong[row]) error += weights[row];
    }
    error /= std::reduce(weights.begin(), weights.end());
    if (error > 0 && error >= others / (others + 1)) {
      if (trees_.empty()) fail("the first tree is no better than chance");
      return;
    }
    trees_.push_back(std::move(tree));
    errors_.push_back(error);
    weights_.push_back(error > 0 ? options_.learning_rate * (std::log((1 - error) / error) + std::log(others))
                                 : 1);
    if (error == 0) return;
    const double factor = std::exp(weights_.back());
    for (size_t row = 0; row < weights.size(); ++row)
      if (is_wrong[row] && weights[row] > 0) weights[row] *= factor;
  }
}

// A tree gives its class the score 1, and each of the others a share of -1.
Value AdaBoostClassifier::apply(Method method, const Value& x) const {
  const double total = std::reduce(weights_.begin(), weights_.end());
  const int64_t count = n_classes(), others = std::max<int64_t>(count - 1, 1);
  const Value shares = votes(x, count, [&](int64_t tree, int64_t leaf, const auto& vote) {
    vote(class_of(trees_[tree], leaf), weights_[tree] / total);
  });
  if (method == Method::predict) return best_class(shares);
  Value scores = (shares * count - 1) / others;
  if (method == Method::predict_proba) return softmax(scores / others, 1);
  if (count == 2) return select(scores, 1, 1) - select(scores, 1, 0);
  return scores;
}

void AdaBoostClassifier::members(Archive& archive) {
  Archive options = archive.within("options");
  options("estimator", options_.estimator)("n_estimators", options_.n_estimators);
  options("learning_rate", options_.learning_rate)("random_state", options_.random_state);
  archive("estimator_weights", weights_)("estimator_errors", errors_);
  archive_trees(archive, n_classes());
  if (weights_.size() != trees_.size()) refuse("the weights of its trees are damaged");
}

}  // namespace weft::ml
