#include <cmath>

#include "core/host.h"
#include "trees/holdout.h"
#include "trees/objective.h"
#include "trees/options.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"

namespace weft::ml {

using namespace trees;

namespace {

void expect_valid(const GradientBoostingOptions& options) {
  const auto is_share = [](double x) { return x > 0 && x < 1; };
  expect_option(options.n_estimators >= 1, "n_estimators", options.n_estimators, "at least 1");
  expect_option(options.learning_rate >= 0 && std::isfinite(options.learning_rate), "learning_rate",
                options.learning_rate, "at least 0");
  expect_option(options.subsample > 0 && options.subsample <= 1, "subsample", options.subsample, "in (0, 1]");
  expect_option(is_share(options.alpha), "alpha", options.alpha, "in (0, 1)");
  expect_option(is_share(options.validation_fraction), "validation_fraction", options.validation_fraction,
                "in (0, 1)");
  const int64_t patience = options.n_iter_no_change.value_or(1);
  expect_option(patience >= 1, "n_iter_no_change", patience, "at least 1");
  expect_option(options.tol >= 0, "tol", options.tol, "at least 0");
}

/// Whether the last loss is better, by `tol`, than none of the `patience` before it.
bool has_stalled(std::span<const double> losses, int64_t patience, double tol) {
  return std::ssize(losses) > patience &&
         !(losses.back() + tol < std::ranges::max(losses.last(patience + 1).first(patience)));
}

}  // namespace

Traits GradientBoosting::traits() const { return boosting_traits(task_); }

BoostingLoss GradientBoosting::loss() const { return options_.loss.value_or(default_loss(task_)); }

void GradientBoosting::learn(const Samples& samples) {
  if ((loss() <= BoostingLoss::exponential) != (task_ == Task::classification) ||
      loss() > BoostingLoss::quantile)
    refuse(task_ == Task::classification
               ? "the loss must be log_loss or exponential"
               : "the loss must be squared_error, absolute_error, huber or quantile");
  if (loss() == BoostingLoss::exponential && n_classes() != 2)
    refuse(fmt::format("the loss exponential takes 2 classes, but y has {}", n_classes()));
  trees_.clear();
  train_score_.clear();
  oob_scores_.clear();
  named([&] { boost(samples); });
}

void GradientBoosting::boost(const Samples& samples) {
  expect_valid(options_);
  const Growth growth = growth_of(tree_options(options_), samples.x.shape());
  const bool is_classifier = task_ == Task::classification;
  const int64_t rows = samples.rows(), outputs = is_classifier && n_classes() > 2 ? n_classes() : 1;
  Draws draws(options_.random_state, 0);
  Sides split{samples.is_weighted() ? to_doubles(samples.weights) : std::vector<double>(rows, 1)};
  if (options_.n_iter_no_change) {
    split = hold_out(split.kept, is_classifier ? samples.y.span<int64_t>() : std::span<int64_t>(),
                     options_.validation_fraction, draws);
    if (std::ranges::max(split.left_out) == 0)
      fail("there are too few rows to hold any out for n_iter_no_change");
  }

  const Team team{threads(), [&](int64_t count, const Team::Task& task) { parallel_for(count, task); }};
  const Tensor x = as_features(samples.x);
  const std::vector<Feature> features = rank_features(x, team);
  Objective objective(loss(), options_.alpha, to_doubles(samples.y), outputs);
  start_ = objective.start(split.kept, samples.is_weighted());
  std::vector<int32_t> leaves(rows);
  std::vector<double> validation_losses;
  Sides bag{split.kept};
  for (int64_t stage = 0; stage < options_.n_estimators; ++stage) {
    if (options_.subsample < 1)
      bag = leave_out(split.kept, {}, draws,
                      [&](int64_t size) { return size - std::floor(options_.subsample * size); });
    objective.begin_stage(split.kept);
    for (int64_t output = 0; output < outputs; ++output) {
      Tree& tree = trees_.emplace_back(
          grow(features, {.values = objective.residuals(output), .weights = bag.kept}, growth, draws, team));
      team.run_blocks(rows, [&, first = x.data<float>()](int64_t begin, int64_t end, int) {
        for (int64_t row = begin; row < end; ++row)
          leaves[row] = tree.leaf_of(first + row * samples.features());
      });
      objective.step(tree, output, leaves, bag.kept, options_.learning_rate);
    }
    train_score_.push_back(objective.loss(bag.kept));
    if (!std::isfinite(train_score_.back()))
      fail("the loss overflowed in stage {}; lower learning_rate, or scale y", stage + 1);
    if (options_.subsample < 1) oob_scores_.push_back(objective.loss(bag.left_out));
    if (!options_.n_iter_no_change) continue;
    validation_losses.push_back(objective.loss(split.left_out));
    if (has_stalled(validation_losses, *options_.n_iter_no_change, options_.tol)) break;
  }
}

Value GradientBoosting::apply(Method method, const Value& x) const {
  const int64_t outputs = std::ssize(start_);
  Value raw = votes(x, outputs,
                    [&](int64_t tree, int64_t leaf, const auto& vote) {
                      vote(tree % outputs, options_.learning_rate * trees_[tree].value[leaf]);
                    }) +
              Tensor::from(start_).to(dtype());
  if (outputs == 1) raw = squeeze(raw, 1);
  if (task_ == Task::regression || method == Method::decision_function) return raw;
  if (outputs > 1) return method == Method::predict ? best_class(raw) : softmax(raw, 1);
  // Unlike in other classifiers, a tie goes to the second class.
  if (method == Method::predict) return best_class(cast(raw >= 0, dtype()));
  const Value odds = loss() == BoostingLoss::exponential ? raw * 2 : raw;
  return stack({sigmoid(-odds), sigmoid(odds)}, 1);
}

void GradientBoosting::members(Archive& archive) {
  Archive options = archive.within("options");
  options("loss", options_.loss)("learning_rate", options_.learning_rate)("n_estimators",
                                                                          options_.n_estimators);
  options("subsample", options_.subsample)("alpha", options_.alpha)("validation_fraction",
                                                                    options_.validation_fraction);
  options("n_iter_no_change", options_.n_iter_no_change)("tol", options_.tol);
  archive_growth(options, options_);
  archive("start", start_)("train_score", train_score_)("oob_scores", oob_scores_);
  archive_trees(archive, 1);
  if (std::ssize(start_) != (task_ == Task::classification && n_classes() > 2 ? n_classes() : 1))
    refuse("its first prediction is damaged");
}

}  // namespace weft::ml
