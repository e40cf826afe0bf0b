#include <fmt/core.h>

#include <cmath>

#include "trees/options.h"
#include "weft/ml/forest.h"
#include "weft/ml/metrics.h"
#include "weft/runtime/fail.h"

namespace weft::ml {

using namespace trees;

namespace {

/// Draws rows with replacement.
class Bootstrap {
 public:
  Bootstrap(const std::vector<double>& weights, Portion max_samples) : rows_(std::ssize(weights)) {
    if (std::ranges::count(weights, weights[0]) < rows_)
      std::partial_sum(weights.begin(), weights.end(), std::back_inserter(ends_));
    size_ = count_of("max_samples", max_samples, std::reduce(weights.begin(), weights.end()), rows_);
  }

  int64_t size() const { return size_; }

  /// How often each row is drawn.
  std::vector<double> counts(Draws& draws) const {
    std::vector<double> counts(rows_);
    for (int64_t i = 0; i < size_; ++i) {
      if (ends_.empty())
        ++counts[draws.below(rows_)];
      else
        ++counts[std::upper_bound(ends_.begin(), ends_.end() - 1, draws.uniform() * ends_.back()) -
                 ends_.begin()];
    }
    return counts;
  }

 private:
  int64_t rows_, size_;
  std::vector<double> ends_;  // of each row's stretch of the total weight; empty if all are equal
};

}  // namespace

Traits BaggedTrees::traits() const { return traits_of(task_); }

void BaggedTrees::learn(const Samples& samples) {
  const bool is_classifier = task_ == Task::classification,
             resamples = options_.bootstrap.value_or(splitter_ == Splitter::best);
  Tensor x;
  std::vector<std::vector<bool>> in_bag;
  named([&] {
    expect_option(options_.n_estimators >= 1, "n_estimators", options_.n_estimators, "at least 1");
    if (!resamples && (options_.oob_score || options_.max_samples.rule != Portion::automatic))
      fail("oob_score and max_samples need bootstrap");
    Growth growth =
        growth_of(tree_options(options_), samples.x.shape(), is_classifier ? Portion(Portion::sqrt) : 1.0);
    growth.splitter = splitter_;
    Supervision supervision(samples, is_classifier ? &classes() : nullptr, options_.criterion);
    const bool balances_each = resamples && options_.class_weight.rule == ClassWeight::balanced_subsample;
    if (!balances_each)
      supervision.weigh_classes(options_.class_weight, supervision.weights, supervision.weights);
    const Bootstrap bootstrap(supervision.weights, options_.max_samples);
    // scikit-learn's rule for too few.
    if (options_.max_samples.rule == Portion::fraction &&
        bootstrap.size() < std::max(10.0, std::cbrt(samples.rows())))
      warn(fmt::format(
          "max_samples = {} of the total weight is only {} rows for each tree; give it as an integer",
          options_.max_samples.amount, bootstrap.size()));

    const Team team{threads(), [&](int64_t count, const Team::Task& task) { parallel_for(count, task); }},
        alone;
    x = as_features(samples.x);
    const std::vector<Feature> features = rank_features(x, team);
    trees_.assign(options_.n_estimators, {});
    in_bag.resize(options_.oob_score ? trees_.size() : 0);
    const bool has_enough_trees = options_.n_estimators >= team.threads;
    (has_enough_trees ? team : alone).run(options_.n_estimators, [&](int64_t tree, int) {
      Draws draws(options_.random_state, tree);
      std::vector<double> weights = resamples ? bootstrap.counts(draws) : supervision.weights;
      if (options_.oob_score) in_bag[tree].assign(weights.begin(), weights.end());
      if (balances_each) supervision.weigh_classes(options_.class_weight, weights, weights);
      trees_[tree] =
          grow(features, supervision.targets(weights), growth, draws, has_enough_trees ? alone : team);
    });
  });
  note_targets(samples);
  oob_prediction_ = {};
  if (options_.oob_score) score_out_of_bag(samples, x, in_bag);
}

void BaggedTrees::score_out_of_bag(const Samples& samples, const Tensor& x,
                                   const std::vector<std::vector<bool>>& in_bag) {
  constexpr int64_t block = 4096;
  const int64_t rows = samples.rows(), width = trees_.front().width;
  const Tensor means(f64, {rows, width}), labels(i64, {rows});
  std::vector<int64_t> voters(rows);
  parallel_for((rows + block - 1) / block, [&](int64_t task, int) {
    const int64_t end = std::min(rows, (task + 1) * block);
    double* const sums = means.data<double>();
    const float* const features = x.data<float>();
    for (size_t tree = 0; tree < trees_.size(); ++tree) {
      for (int64_t row = task * block; row < end; ++row) {
        if (in_bag[tree][row]) continue;
        const int64_t leaf = trees_[tree].leaf_of(features + row * samples.features());
        for (int64_t k = 0; k < width; ++k) sums[row * width + k] += trees_[tree].value[leaf * width + k];
        ++voters[row];
      }
    }
    for (int64_t row = task * block; row < end; ++row) {
      const std::span mean(sums + row * width, width);
      for (double& each : mean) each /= std::max<int64_t>(voters[row], 1);
      labels.data<int64_t>()[row] = std::ranges::max_element(mean) - mean.begin();
    }
  });
  if (const int64_t unseen = std::ranges::count(voters, 0); unseen > 0)
    warn(fmt::format("{} rows are in the sample of every tree, so oob_score takes 0 for them; use more trees",
                     unseen));
  const bool is_classifier = task_ == Task::classification;
  oob_prediction_ = is_classifier ? means : means.reshape(samples.y.shape());
  oob_score_ = is_classifier ? accuracy_score(samples.y, labels) : r2_score(samples.y, oob_prediction_);
}

const Tensor& BaggedTrees::oob_prediction() const {
  if (fitted(oob_prediction_).size() == 0) refuse("it was fitted without the option oob_score");
  return oob_prediction_;
}

double BaggedTrees::oob_score() const {
  oob_prediction();
  return oob_score_;
}

void BaggedTrees::members(Archive& archive) {
  Archive options = archive.within("options");
  options("n_estimators", options_.n_estimators)("criterion", options_.criterion)("bootstrap",
                                                                                  options_.bootstrap);
  options("oob_score", options_.oob_score)("class_weight", options_.class_weight)("max_samples",
                                                                                  options_.max_samples);
  archive_growth(options, options_);
  archive("oob_prediction", oob_prediction_)("oob_score", oob_score_);
  archive_trees(archive, task_ == Task::classification ? n_classes() : 0);
}

}  // namespace weft::ml
