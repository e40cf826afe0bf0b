#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "trees/options.h"
#include "weft/ml/forest.h"
#include "weft/ops.h"

namespace weft::ml {

using namespace trees;

namespace {

constexpr int64_t usual_samples = 256;
constexpr double usual_offset = -0.5;

/// The mean number of random cuts that isolate one of so many rows.
double expected_depth(double rows) {
  return rows <= 2 ? rows - 1 : 2 * (std::log(rows - 1) + std::numbers::egamma) - 2 * (rows - 1) / rows;
}

/// How often each of `count` rows of `total` is drawn. Without replacement this is Floyd's algorithm, whose
/// time does not grow with the total.
std::map<int64_t, double> draw_rows(int64_t total, int64_t count, bool replaces, Draws& draws) {
  std::map<int64_t, double> counts;
  for (int64_t last = total - count; last < total; ++last) {
    const int64_t row = draws.below(replaces ? total : last + 1);
    ++counts[replaces || !counts.contains(row) ? row : last];
  }
  return counts;
}

/// A tree of random cuts of random features. Its value is the depth at which a row of each node is isolated.
Tree isolate(const Tensor& x, const std::map<int64_t, double>& rows, std::span<const int32_t> columns,
             const Growth& growth, Draws& draws) {
  const Tensor sample = Tensor::uninitialized({f32, {std::ssize(rows), std::ssize(columns)}});
  std::vector<double> weights, targets;
  float* next = sample.data<float>();
  for (const auto& [row, count] : rows) {
    const float* source = x.data<float>() + row * x.shape()[1];
    for (const int32_t column : columns) *next++ = source[column];
    weights.push_back(count);
    targets.push_back(targets.size());  // all differ, so that only a single row is pure
  }
  Tree tree = grow(rank_features(sample), {.values = targets, .weights = weights}, growth, draws);
  tree.value[0] = 0;
  for (int64_t node = 0; node < tree.node_count(); ++node) {
    if (!tree.is_leaf(node)) {
      tree.feature[node] = columns[tree.feature[node]];
      std::fill_n(&tree.value[tree.children_left[node]], 2, tree.value[node] + 1);
    }
    tree.value[node] += expected_depth(tree.n_node_samples[node]);
  }
  return tree;
}

}  // namespace

Traits IsolationForest::traits() const {
  return {.methods = {Method::predict, Method::decision_function, Method::score_samples}, .allows_nan = true};
}

void IsolationForest::learn(const Samples& samples) {
  const int64_t rows = samples.rows();
  named([&] {
    expect_option(options_.n_estimators >= 1, "n_estimators", options_.n_estimators, "at least 1");
    const double contamination = options_.contamination.value_or(0.5);
    expect_option(contamination > 0 && contamination <= 0.5, "contamination", contamination, "in (0, 0.5]");
    const int64_t columns = count_of("max_features", options_.max_features, samples.features(), 1.0);
    expect_option(columns <= samples.features(), "max_features", columns, "at most the number of features");
    max_samples_ = count_of("max_samples", options_.max_samples, rows, std::min(usual_samples, rows));
    if (max_samples_ > rows)
      warn(fmt::format("max_samples is {}, but there are only {} rows", max_samples_, rows));
    max_samples_ = std::min(max_samples_, rows);

    const Growth growth{
        .splitter = Splitter::random,
        .max_depth = static_cast<int64_t>(std::ceil(std::log2(std::max<int64_t>(max_samples_, 2))))};
    const Tensor x = as_features(samples.x);
    trees_.assign(options_.n_estimators, {});
    parallel_for(options_.n_estimators, [&](int64_t tree, int) {
      Draws draws(options_.random_state, tree);
      const std::vector<int32_t> chosen = draws.subset(samples.features(), columns);
      trees_[tree] =
          isolate(x, draw_rows(rows, max_samples_, options_.bootstrap, draws), chosen, growth, draws);
    });
  });
  offset_ = options_.contamination
                ? interpolated_quantile(score_samples(samples.x).to_vector<double>(), *options_.contamination)
                : usual_offset;
}

Value IsolationForest::apply(Method method, const Value& x) const {
  const Value depths = squeeze(
      votes(x, 1, [&](int64_t tree, int64_t leaf, const auto& vote) { vote(0, trees_[tree].value[leaf]); }),
      1);
  const double expected = std::ssize(trees_) * expected_depth(max_samples_);
  // One row says nothing of what is usual.
  Value scores = expected > 0 ? -exp(depths * (-std::numbers::ln2 / expected)) : depths + usual_offset;
  if (method == Method::score_samples) return scores;
  Value margins = scores - offset_;
  if (method == Method::decision_function) return margins;
  return 1 - 2 * cast(margins < 0, i64);
}

void IsolationForest::members(Archive& archive) {
  Archive options = archive.within("options");
  options("n_estimators", options_.n_estimators)("max_samples", options_.max_samples);
  options("contamination", options_.contamination)("max_features", options_.max_features);
  options("bootstrap", options_.bootstrap)("random_state", options_.random_state);
  archive("max_samples", max_samples_)("offset", offset_);
  archive_trees(archive, 1);
}

}  // namespace weft::ml
