#include "trees/grow.h"

#include "trees/split.h"

namespace weft::ml::trees {
namespace {

// scikit-learn's bound on the impurity of a pure node.
constexpr double epsilon = std::numeric_limits<double>::epsilon();
// Rows times features, below which waking other threads costs more than it saves.
constexpr size_t min_shared_work = 8192;

/// A leaf that can be split.
struct Bud {
  int32_t node;
  int64_t depth;
  std::span<int32_t> rows;
  Split split;

  bool operator<(const Bud& other) const {
    return std::pair(split.gain, other.node) < std::pair(other.split.gain, node);
  }
};

class Grower {
 public:
  Grower(std::span<const Feature> features, const Targets& targets, const Growth& growth, Draws& draws,
         const Team& team)
      : features_(features),
        targets_(targets),
        growth_(growth),
        draws_(draws),
        team_(team),
        order_(features.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    for (size_t row = 0; row < targets.weights.size(); ++row) {
      if (targets.weights[row] > 0) rows_.push_back(row);
      total_weight_ += targets.weights[row];
    }
    limits_ = {growth.min_samples_leaf, growth.min_weight_fraction_leaf * total_weight_};
    finders_.assign(team.threads, SplitFinder(limits_));
    codes_.resize(rows_.size());
    right_.resize(rows_.size());
    tree_.width = targets.width;
  }

  Tree grow() && {
    open(rows_, 0);
    while (!buds_.empty() && tree_.n_leaves() < growth_.max_leaf_nodes) {
      if (is_best_first()) std::pop_heap(buds_.begin(), buds_.end());
      const Bud bud = buds_.back();
      buds_.pop_back();
      branch(tree_, bud.node, bud.split.feature, bud.split.threshold, bud.split.missing_goes_left);
      const size_t left = partition(bud.rows, bud.split);
      open(bud.rows.first(left), bud.depth + 1);
      open(bud.rows.subspan(left), bud.depth + 1);
    }
    return std::move(tree_);
  }

 private:
  /// Otherwise it is depth first, which stays with rows that are in the cache.
  bool is_best_first() const { return growth_.max_leaf_nodes != INT64_MAX; }

  /// Adds the leaf of these rows, and its bud if it has one.
  void open(std::span<int32_t> rows, int64_t depth) {
    node_.load(targets_, rows);
    const int32_t number = tree_.node_count();
    const int64_t count = std::ssize(rows);
    add_leaf(tree_, count, node_.weight, node_.impurity, node_.value);
    if (depth >= growth_.max_depth || count < growth_.min_samples_split || count / 2 < limits_.rows ||
        node_.weight < 2 * limits_.weight || node_.impurity <= epsilon)
      return;
    const Split split = find_split();
    // A split may gain nothing, as the first of an exclusive or does, and so appear to lose by rounding.
    if (!split || (split.gain + tie_margin(node_)) / total_weight_ + epsilon < growth_.min_impurity_decrease)
      return;
    buds_.push_back({number, depth, rows, split});
    if (is_best_first()) std::push_heap(buds_.begin(), buds_.end());
  }

  /// Searches `max_features` random features, and then more for as long as all were constant.
  Split find_split() {
    Split best;
    bool has_varied = false;
    for (int64_t drawn = 0; drawn < std::ssize(order_) && !has_varied;) {
      const int64_t count = drawn == 0 ? growth_.max_features : 1;
      for (const Split& split : search(drawn, count)) {
        has_varied |= !split.is_constant;
        if (split.gain > best.gain + tie_margin(node_)) best = split;
      }
      drawn += count;
    }
    return best;
  }

  std::span<const Split> search(int64_t first, int64_t count) {
    const bool is_random = growth_.splitter == Splitter::random;
    splits_.resize(count);
    for (int64_t i = 0; i < count; ++i) {
      Split& split = splits_[i];
      split.feature = draws_.pick(order_, first + i);
      if (!is_random) continue;
      split.threshold = draws_.uniform();
      split.missing_goes_left = draws_.uniform() < 0.5;
    }
    const auto task = [&](int64_t i, int thread) {
      const Split drawn = splits_[i];
      const Feature& feature = features_[drawn.feature];
      splits_[i] = is_random ? finders_[thread].at(node_, feature, drawn.threshold, drawn.missing_goes_left)
                             : finders_[thread].best(node_, feature);
      splits_[i].feature = drawn.feature;
    };
    if (team_.threads > 1 && node_.rows.size() * count >= min_shared_work)
      team_.run(count, task);
    else
      for (int64_t i = 0; i < count; ++i) task(i, 0);
    return splits_;
  }

  /// Moves the rows that go left to the front, and returns their number. Both sides stay in ascending order,
  /// so that gathers move forward through memory.
  size_t partition(std::span<int32_t> rows, const Split& split) {
    const Feature& feature = features_[split.feature];
    feature.gather(rows, codes_.data());
    const uint32_t also_left = split.missing_goes_left ? feature.missing() : 0, below = split.below;
    size_t left = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const int32_t row = rows[i];
      rows[left] = right_[i - left] = row;
      left += (codes_[i] == also_left ? 0 : codes_[i]) <= below ? 1 : 0;
    }
    std::copy_n(right_.begin(), rows.size() - left, rows.begin() + left);
    return left;
  }

  std::span<const Feature> features_;
  const Targets& targets_;
  const Growth& growth_;
  Draws& draws_;
  const Team& team_;
  double total_weight_ = 0;
  LeafLimits limits_;
  std::vector<int32_t> order_, rows_, right_;
  std::vector<uint32_t> codes_;
  std::vector<SplitFinder> finders_;
  std::vector<Split> splits_;
  std::vector<Bud> buds_;
  Node node_;
  Tree tree_;
};

/// The smallest subtree with the least sum of its leaves' weighted impurity and `alpha` for each of them.
Tree pruned(const Tree& tree, double alpha) {
  std::vector<double> costs(tree.node_count());
  std::vector<bool> branches(tree.node_count());
  for (int64_t node = tree.node_count() - 1; node >= 0; --node) {
    costs[node] =
        tree.impurity[node] * tree.weighted_n_node_samples[node] / tree.weighted_n_node_samples[0] + alpha;
    if (tree.is_leaf(node)) continue;
    const double of_children = costs[tree.children_left[node]] + costs[tree.children_left[node] + 1];
    branches[node] = of_children < costs[node];
    costs[node] = std::min(costs[node], of_children);
  }
  Tree result{.width = tree.width};
  std::vector<int32_t> sources;
  const auto copy = [&](int32_t node) {
    sources.push_back(node);
    add_leaf(result, tree.n_node_samples[node], tree.weighted_n_node_samples[node], tree.impurity[node],
             std::span(tree.value).subspan(node * tree.width, tree.width));
  };
  copy(0);
  for (int32_t node = 0; node < result.node_count(); ++node) {
    const int32_t source = sources[node];
    if (!branches[source]) continue;
    branch(result, node, tree.feature[source], tree.threshold[source], tree.missing_go_to_left[source] != 0);
    copy(tree.children_left[source]);
    copy(tree.children_left[source] + 1);
  }
  return result;
}

}  // namespace

void add_leaf(Tree& tree, int32_t samples, double weight, double impurity, std::span<const double> value) {
  tree.children_left.push_back(-1);
  tree.feature.push_back(-1);
  tree.threshold.push_back(0);
  tree.missing_go_to_left.push_back(0);
  tree.n_node_samples.push_back(samples);
  tree.weighted_n_node_samples.push_back(weight);
  tree.impurity.push_back(impurity);
  tree.value.insert(tree.value.end(), value.begin(), value.end());
}

void branch(Tree& tree, int32_t node, int32_t feature, double threshold, bool missing_goes_left) {
  tree.children_left[node] = tree.node_count();
  tree.feature[node] = feature;
  tree.threshold[node] = threshold;
  tree.missing_go_to_left[node] = missing_goes_left ? 1 : 0;
}

Tree grow(std::span<const Feature> features, const Targets& targets, const Growth& growth, Draws& draws,
          const Team& team) {
  Tree tree = Grower(features, targets, growth, draws, team).grow();
  if (growth.ccp_alpha > 0) return pruned(tree, growth.ccp_alpha);
  return tree;
}

}  // namespace weft::ml::trees
