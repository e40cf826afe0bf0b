#include <cmath>
#include <numeric>

#include "core/host.h"
#include "weft/ml/tree.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"
#include "weft/trees.h"

namespace weft::ml {
namespace {

bool is_sound(const Tree& tree, int64_t features) {
  const size_t count = tree.feature.size();
  for (const size_t size :
       {tree.children_left.size(), tree.threshold.size(), tree.missing_go_to_left.size(),
        tree.n_node_samples.size(), tree.weighted_n_node_samples.size(), tree.impurity.size()})
    if (size != count) return false;
  if (count == 0 || tree.width < 1 || tree.width > INT32_MAX || tree.value.size() != count * tree.width)
    return false;
  if (!tree.categories.empty() && tree.categories.size() != count) return false;
  for (int64_t node = 0; node < tree.node_count(); ++node) {
    const int64_t left = tree.children_left[node];
    if (!tree.is_leaf(node) && (left <= node || left + 1 >= tree.node_count() || tree.feature[node] < 0 ||
                                tree.feature[node] >= features || std::isnan(tree.threshold[node])))
      return false;
  }
  return true;
}

}  // namespace

int64_t Tree::depth() const {
  std::vector<int64_t> heights(node_count());
  for (int64_t node = node_count() - 1; node >= 0; --node)
    if (!is_leaf(node))
      heights[node] = 1 + std::max(heights[children_left[node]], heights[children_left[node] + 1]);
  return heights.at(0);
}

void Tree::archive(Archive& archive) {
  archive("children_left", children_left)("feature", feature)("threshold", threshold);
  archive("missing_go_to_left", missing_go_to_left)("n_node_samples", n_node_samples);
  archive("weighted_n_node_samples", weighted_n_node_samples)("impurity", impurity)("value", value)("width",
                                                                                                    width);
  if (archive.is_loading()) categories.clear();
  if (categories.empty() && !archive.contains("categories")) return;
  std::vector<double> joined;
  std::vector<uint32_t> counts;
  for (const std::vector<double>& own : categories) {
    joined.insert(joined.end(), own.begin(), own.end());
    counts.push_back(own.size());
  }
  archive("categories", joined)("category_counts", counts);
  if (std::reduce(counts.begin(), counts.end(), size_t{0}) != joined.size())
    fail("a tree's categories are damaged");
  categories.clear();
  for (auto next = joined.begin(); const uint32_t count : counts) {
    categories.emplace_back(next, next + count);
    next += count;
  }
}

Tensor TreeModel::feature_importances() const {
  std::vector<double> shares(n_features_in()), own;
  require(traits().task != Task::unsupervised,
          "its splits reduce no impurity, so it has no feature importances");
  for (int64_t number = 0; number < std::ssize(trees_); ++number) {
    const Tree& tree = trees_[number];
    const auto loss = [&](int64_t node) {
      return tree.impurity[node] * tree.weighted_n_node_samples[node] / tree.weighted_n_node_samples[0];
    };
    own.assign(shares.size(), 0);
    for (int64_t node = 0; node < tree.node_count(); ++node)
      if (!tree.is_leaf(node))
        own[tree.feature[node]] +=
            loss(node) - loss(tree.children_left[node]) - loss(tree.children_left[node] + 1);
    const double total = std::reduce(own.begin(), own.end());
    for (size_t i = 0; i < own.size() && total > 0; ++i)
      shares[i] += own[i] * importance_factor(number, total);
  }
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share = total > 0 ? share / total : 0;
  return Tensor::from(shares);
}

Tensor TreeModel::leaves(const Table& x) const {
  const Tensor rows = as_type(conform(x), f32);
  if (!traits().allows_nan &&
      std::ranges::any_of(rows.span<float>(), [](float each) { return std::isnan(each); }))
    refuse("x has a NaN");
  const int64_t count = std::ssize(trees_);
  Tensor result(i64, {x.rows(), count});
  parallel_for(x.rows(), [&](int64_t row, int) {
    const float* features = rows.data<float>() + row * n_features_in();
    std::ranges::transform(trees_, result.data<int64_t>() + row * count,
                           [&](const Tree& tree) { return tree.leaf_of(features); });
  });
  return result;
}

Value TreeModel::votes(const Value& x, int64_t outputs, const Voter& voter) const {
  Forest forest{.outputs = outputs};
  const std::function vote = [&](int64_t output, double weight) {
    if (weight != 0) forest.votes.push_back({std::ssize(forest.nodes) - 1, output, weight});
  };
  for (int64_t number = 0; number < std::ssize(trees_); ++number) {
    const Tree& tree = trees_[number];
    const int64_t root = forest.roots.emplace_back(std::ssize(forest.nodes));
    for (int64_t node = 0; node < tree.node_count(); ++node) {
      const int64_t left = root + tree.children_left[node];
      if (tree.is_leaf(node)) {
        forest.nodes.emplace_back();
        voter(number, node, vote);
      } else if (tree.is_categorical(node)) {
        const int64_t with_missing = tree.missing_go_to_left[node] != 0 ? 0 : 1;
        forest.members[root + node] = tree.categories[node];
        forest.nodes.push_back(
            {Forest::member, tree.feature[node], 0, left + 1 - with_missing, left + with_missing});
      } else {
        forest.nodes.push_back({Forest::at_most, tree.feature[node], tree.threshold[node], left, left + 1,
                                tree.missing_go_to_left[node] != 0});
      }
    }
  }
  return tree_ensemble(cast(x, f32), forest, {.dtype = dtype()});
}

Value TreeModel::average(Method method, const Value& x) const {
  const int64_t width = trees_.front().width;
  const Value totals = votes(x, width, [&](int64_t tree, int64_t leaf, const auto& vote) {
    for (int64_t output = 0; output < width; ++output)
      vote(output, trees_[tree].value[leaf * width + output]);
  });
  if (traits().task == Task::classification && method == Method::predict) return best_class(totals);
  const Value means = totals / std::ssize(trees_);
  return traits().task == Task::regression && is_vector_ ? squeeze(means, 1) : means;
}

void TreeModel::archive_trees(Archive& archive, int64_t width) {
  archive("trees", trees_)("is_vector", is_vector_);
  if (width == 0 && !trees_.empty()) width = is_vector_ ? 1 : trees_.front().width;
  const auto fits = [&](const Tree& tree) { return tree.width == width && is_sound(tree, n_features_in()); };
  if (trees_.empty() || !std::ranges::all_of(trees_, fits)) refuse("its trees are damaged");
}

void TreeModel::named(const std::function<void()>& grow) const {
  try {
    grow();
  } catch (const Error& error) {
    refuse(error.what());
  }
}

}  // namespace weft::ml
