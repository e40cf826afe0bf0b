#include "core/class_weight.h"
#include "core/host.h"
#include "trees/histogram/loss.h"
#include "trees/holdout.h"
#include "trees/objective.h"
#include "trees/options.h"
#include "weft/ml/hist_boosting.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"

namespace weft::ml {

using namespace trees;
using namespace trees::histogram;

namespace {

// scikit-learn's bounds on the rows without early stopping, and on the hessians of a leaf.
constexpr int64_t most_rows_without_stopping = 10'000;
constexpr double least_hessian = 1e-3;

void expect_valid(const HistGradientBoostingOptions& options) {
  const auto expect_share = [](std::string_view name, std::optional<double> share) {
    if (share) expect_option(*share > 0 && *share < 1, name, *share, "in (0, 1)");
  };
  const auto expect_least = [](std::string_view name, double value, double least) {
    expect_option(value >= least && std::isfinite(value), name, value, fmt::format("at least {}", least));
  };
  if (options.quantile.has_value() != (options.loss == BoostingLoss::quantile))
    fail("the loss quantile and the option quantile must be set together");
  expect_share("quantile", options.quantile);
  expect_share("validation_fraction", options.validation_fraction);
  expect_option(options.learning_rate > 0 && std::isfinite(options.learning_rate), "learning_rate",
                options.learning_rate, "positive");
  expect_option(options.max_features > 0 && options.max_features <= 1, "max_features", options.max_features,
                "in (0, 1]");
  expect_option(options.max_bins >= 2 && options.max_bins <= most_bins, "max_bins", options.max_bins,
                "from 2 to 255");
  expect_least("max_iter", options.max_iter, 1);
  expect_least("max_leaf_nodes", options.max_leaf_nodes.value_or(2), 2);
  expect_least("max_depth", options.max_depth.value_or(1), 1);
  expect_least("min_samples_leaf", options.min_samples_leaf, 1);
  expect_least("l2_regularization", options.l2_regularization, 0);
  expect_least("n_iter_no_change", options.n_iter_no_change, 1);
  expect_least("tol", options.tol, 0);
}

void expect_loss(BoostingLoss loss, Task task, const Tensor& y) {
  using enum BoostingLoss;
  if (task == Task::classification && loss != log_loss) fail("the loss must be log_loss");
  if (task == Task::regression && (loss <= exponential || loss == huber || loss > gamma))
    fail("the loss must be squared_error, absolute_error, quantile, poisson or gamma");
  if (loss != poisson && loss != gamma) return;
  const double least = std::ranges::min(to_doubles(y));
  if (loss == poisson && least < 0) fail("y has {}, but for the loss poisson it must not be negative", least);
  if (loss == gamma && least <= 0) fail("y has {}, but for the loss gamma it must be positive", least);
}

std::vector<bool> categorical_columns(const ColumnSelection& selection, const Samples& samples) {
  std::vector<bool> is_categorical(samples.features());
  for (const ColumnSelection& each : {selection, ColumnSelection::categorical()})
    for (const int64_t position : each.resolve(samples.inputs)) is_categorical[position] = true;
  return is_categorical;
}

std::vector<int64_t> trends_of(std::vector<int64_t> trends, const std::vector<bool>& is_categorical,
                               int64_t outputs) {
  if (trends.empty()) trends.resize(is_categorical.size());
  if (trends.size() != is_categorical.size())
    fail("monotonic_cst has {} elements, but x has {} features", trends.size(), is_categorical.size());
  for (size_t feature = 0; feature < trends.size(); ++feature) {
    if (trends[feature] == 0) continue;
    expect_option(trends[feature] == 1 || trends[feature] == -1, "an element of monotonic_cst",
                  trends[feature], "1, 0 or -1");
    if (is_categorical[feature]) fail("monotonic_cst binds the feature {}, which is categorical", feature);
    if (outputs > 1) fail("monotonic_cst takes 2 classes, but y has {}", outputs);
  }
  return trends;
}

std::vector<std::vector<int64_t>> groups_of(std::vector<std::vector<int64_t>> groups, int64_t features) {
  if (groups.empty()) return groups;
  std::vector<bool> is_listed(features);
  for (std::vector<int64_t>& group : groups) {
    std::ranges::sort(group);
    for (const int64_t feature : group) {
      if (feature < 0 || feature >= features)
        fail("interaction_cst names the feature {}, but x has {}", feature, features);
      is_listed[feature] = true;
    }
  }
  std::vector<int64_t>& rest = groups.emplace_back();
  for (int64_t feature = 0; feature < features; ++feature)
    if (!is_listed[feature]) rest.push_back(feature);
  return groups;
}

/// Appends the rows that have a weight.
void take_rows(std::span<const double> weights, std::span<const double> y, std::vector<int32_t>& rows,
               Outcomes& outcomes) {
  for (size_t row = 0; row < weights.size(); ++row) {
    if (weights[row] == 0) continue;
    rows.push_back(row);
    outcomes.y.push_back(y[row]);
    outcomes.weights.push_back(weights[row]);
  }
}

/// Restores the trends after the leaves got other steps than those that the tree grew by.
void enforce_trends(Tree& tree, std::span<const int64_t> trends) {
  const std::vector<double>& weights = tree.weighted_n_node_samples;
  for (int64_t node = tree.node_count() - 1; node >= 0; --node)
    if (const int64_t left = tree.children_left[node]; !tree.is_leaf(node))
      tree.value[node] = std::lerp(tree.value[left], tree.value[left + 1], weights[left + 1] / weights[node]);
  std::vector<Bounds> bounds(tree.node_count());
  for (int64_t node = 0; node < tree.node_count(); ++node) {
    const auto [lower, upper] = bounds[node];
    tree.value[node] = std::clamp(tree.value[node], lower, upper);
    if (tree.is_leaf(node)) continue;
    const int64_t left = tree.children_left[node], right = left + 1, trend = trends[tree.feature[node]];
    bounds[left] = bounds[right] = bounds[node];
    if (trend == 0) continue;
    bounds[trend > 0 ? left : right].upper = bounds[trend > 0 ? right : left].lower =
        std::clamp(std::midpoint(tree.value[left], tree.value[right]), lower, upper);
  }
}

/// Whether none of the last `patience` scores is better by `tol` than the one before them.
bool has_stalled(std::span<const double> scores, int64_t patience, double tol) {
  return std::ssize(scores) > patience &&
         std::ranges::max(scores.last(patience)) <= scores[scores.size() - patience - 1] + tol;
}

}  // namespace

Traits HistGradientBoosting::traits() const {
  Traits traits = boosting_traits(task_);
  traits.allows_nan = traits.allows_unseen_categories = true;
  return traits;
}

BoostingLoss HistGradientBoosting::loss() const { return options_.loss.value_or(default_loss(task_)); }

void HistGradientBoosting::learn(const Samples& samples) {
  trees_.clear();
  train_score_.clear();
  validation_score_.clear();
  named([&] { boost(samples); });
}

void HistGradientBoosting::boost(const Samples& samples) {
  expect_valid(options_);
  expect_loss(loss(), task_, samples.y);
  const bool is_classifier = task_ == Task::classification;
  const int64_t outputs = is_classifier && n_classes() > 2 ? n_classes() : 1;
  const std::vector<bool> is_categorical = categorical_columns(options_.categorical_features, samples);
  const std::vector<int64_t> trends = trends_of(options_.monotonic_cst, is_categorical, outputs);
  const auto groups = groups_of(options_.interaction_cst, samples.features());
  const Tensor x = as_features(samples.x);

  Supervision supervision(samples, is_classifier ? &classes() : nullptr, std::nullopt);
  supervision.weigh_classes(options_.class_weight, supervision.weights);
  Sides sides{std::move(supervision.weights)};
  Draws draws(options_.random_state, 0);
  const bool stops_early = options_.early_stopping.value_or(
      samples.rows() - std::ranges::count(sides.kept, 0) > most_rows_without_stopping);
  if (stops_early && options_.validation_fraction) {
    sides = hold_out(sides.kept, is_classifier ? samples.y.span<int64_t>() : std::span<int64_t>(),
                     *options_.validation_fraction, draws);
    if (std::ranges::max(sides.left_out) == 0)
      fail("there are too few rows to hold any out for early_stopping");
  }
  std::vector<int32_t> rows;
  Outcomes outcomes{.is_weighted = samples.is_weighted() || !is_uniform(options_.class_weight)};
  const std::vector<double> y = to_doubles(samples.y);
  outcomes.y.reserve(y.size());
  outcomes.weights.reserve(y.size());
  take_rows(sides.kept, y, rows, outcomes);
  const int64_t training = outcomes.training_rows = std::ssize(rows);
  take_rows(sides.left_out, y, rows, outcomes);
  const std::span<const double> weights = std::span(outcomes.weights).first(training);
  const double mean_weight = std::reduce(weights.begin(), weights.end()) / training;
  if (!std::isfinite(mean_weight)) fail("the sum of the weights overflowed");

  const Team team{threads(), [&](int64_t count, const Team::Task& task) { parallel_for(count, task); }};
  Loss objective(loss(), options_.quantile.value_or(0), outputs, outcomes, team);
  start_ = objective.start();
  const BinnedRows data =
      bin_rows({x, columns_in(), is_categorical, rows, weights, options_.max_bins}, draws, team);
  Grower grower(data,
                {.max_leaf_nodes = options_.max_leaf_nodes.value_or(INT64_MAX),
                 .max_depth = options_.max_depth.value_or(INT64_MAX),
                 .min_samples_leaf = options_.min_samples_leaf,
                 .l2_regularization = options_.l2_regularization,
                 // Weights that add up to 1 must not keep the trees from growing.
                 .least_hessian = least_hessian * std::min(mean_weight, 1.0),
                 .max_features = options_.max_features,
                 .trends = trends,
                 .groups = groups},
                draws, team);
  const auto should_stop = [&] {
    train_score_.push_back(-objective.mean(0, training));
    if (data.rows > training) validation_score_.push_back(-objective.mean(training, data.rows));
    return has_stalled(data.rows > training ? validation_score_ : train_score_, options_.n_iter_no_change,
                       options_.tol);
  };
  // The scores are also taken after the last iteration.
  for (int64_t done = 0; !(stops_early && should_stop()) && done < options_.max_iter; ++done) {
    for (int64_t output = 0; output < outputs; ++output) {
      Tree& tree = trees_.emplace_back(grower.grow(objective.gradients(output)));
      if (objective.is_piecewise_linear()) {
        objective.take_quantiles(tree, grower.members());
        enforce_trends(tree, trends);
      }
      objective.advance(tree, grower.members(), output, options_.learning_rate);
    }
    objective.end_iteration();
  }
  objective.mean(0, training);  // throws if the last step overflowed
}

Value HistGradientBoosting::apply(Method method, const Value& x) const {
  const int64_t outputs = n_trees_per_iteration();
  Value raw = votes(x, outputs,
                    [&](int64_t tree, int64_t leaf, const auto& vote) {
                      vote(tree % outputs, options_.learning_rate * trees_[tree].value[leaf]);
                    }) +
              Tensor::from(start_).to(dtype());
  if (outputs == 1) raw = squeeze(raw, 1);
  if (loss() == BoostingLoss::poisson || loss() == BoostingLoss::gamma) return exp(raw);
  if (task_ == Task::regression || method == Method::decision_function) return raw;
  if (method == Method::predict) return best_class(raw);
  return outputs > 1 ? softmax(raw, 1) : stack({sigmoid(-raw), sigmoid(raw)}, 1);
}

void HistGradientBoosting::members(Archive& archive) {
  Archive options = archive.within("options");
  options("loss", options_.loss)("quantile", options_.quantile)("learning_rate", options_.learning_rate);
  options("max_iter", options_.max_iter)("max_leaf_nodes", options_.max_leaf_nodes);
  options("max_depth", options_.max_depth)("min_samples_leaf", options_.min_samples_leaf);
  options("l2_regularization", options_.l2_regularization)("max_features", options_.max_features);
  options("max_bins", options_.max_bins)("categorical_features", options_.categorical_features);
  options("monotonic_cst", options_.monotonic_cst)("interaction_cst", options_.interaction_cst);
  options("early_stopping", options_.early_stopping)("validation_fraction", options_.validation_fraction);
  options("n_iter_no_change", options_.n_iter_no_change)("tol", options_.tol);
  options("random_state", options_.random_state)("class_weight", options_.class_weight);
  archive("start", start_)("train_score", train_score_)("validation_score", validation_score_);
  archive_trees(archive, 1);
  if (std::ssize(start_) != (task_ == Task::classification && n_classes() > 2 ? n_classes() : 1))
    refuse("its first prediction is damaged");
}

}  // namespace weft::ml
