#include "primitives/tree_tables.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>
#include <unordered_map>

namespace weft::detail {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();

/// A node that sends a row to `next[column > threshold]`.
struct Split {
  int32_t column = -1;  ///< -1 in a leaf
  std::array<int32_t, 2> next{};
  double threshold = infinite;

  bool is_leaf() const { return column < 0; }
};

void expect_well_formed(const Forest& forest, int64_t features, const Scope& scope) {
  const int64_t count = std::ssize(forest.nodes);
  if (forest.roots.empty()) scope.fail("there is no tree");
  if (forest.outputs < 1 || forest.outputs > INT32_MAX)
    scope.fail(fmt::format("{} is not a valid number of outputs", forest.outputs));
  if (count > INT32_MAX / 4) scope.fail(fmt::format("{} nodes are too many", count));
  const auto expect_node = [&](std::string_view what, int64_t node) {
    if (node < 0 || node >= count)
      scope.fail(fmt::format("{} the node {}, but there are {}", what, node, count));
  };
  for (const int64_t root : forest.roots) expect_node("a tree starts at", root);
  for (const Forest::Node& node : forest.nodes) {
    if (node.test == Forest::leaf) continue;
    if (node.test > Forest::member) scope.fail("a node has an unknown test");
    for (const int64_t child : {node.if_true, node.if_false}) expect_node("a branch leads to", child);
    if (node.feature < 0 || node.feature >= features)
      scope.fail(fmt::format("a node tests the feature {}, but there are {}", node.feature, features));
    if (node.test != Forest::member && std::isnan(node.threshold)) scope.fail("a node's threshold is NaN");
  }
  for (const Forest::Vote& vote : forest.votes) {
    expect_node("a vote is of", vote.node);
    if (vote.output < 0 || vote.output >= forest.outputs)
      scope.fail(
          fmt::format("a leaf votes for the output {}, but there are {}", vote.output, forest.outputs));
  }
}

/// Rewrites every test as splits. Each node of the forest keeps its number.
class Splitter {
 public:
  explicit Splitter(const Forest& forest) : splits(forest.nodes.size()) {
    for (size_t i = 0; i < forest.nodes.size(); ++i) {
      const Split split = split_of(forest, i);
      splits[i] = split;
    }
    // Leaves read the column 0.
    if (sources.empty()) column_for(0, 1, false);
  }

  std::vector<Split> splits;
  std::vector<int64_t> sources;
  std::vector<double> factors, fills;

 private:
  Split split_of(const Forest& forest, int64_t number) {
    const Forest::Node& node = forest.nodes[number];
    const int32_t yes = node.if_true, no = node.if_false;
    const bool missing = node.missing_is_true;
    switch (node.test) {
      case Forest::leaf: return {};
      case Forest::greater: return exceeds(node.feature, 1, node.threshold, missing, yes, no);
      case Forest::at_most: return exceeds(node.feature, 1, node.threshold, !missing, no, yes);
      case Forest::less: return exceeds(node.feature, -1, node.threshold, missing, yes, no);
      case Forest::at_least: return exceeds(node.feature, -1, node.threshold, !missing, no, yes);
      case Forest::equal: return among(node.feature, {&node.threshold, 1}, missing, yes, no);
      case Forest::unequal: return among(node.feature, {&node.threshold, 1}, !missing, no, yes);
      case Forest::member: break;
    }
    std::vector<double> values;
    if (const auto found = forest.members.find(number); found != forest.members.end()) values = found->second;
    std::erase_if(values, [](double value) { return std::isnan(value); });
    std::ranges::sort(values);
    return values.empty() ? exceeds(node.feature, 1, infinite, missing, yes, no)
                          : among(node.feature, values, missing, yes, no);
  }

  /// Tests `sign * feature > sign * threshold`, with the result `missing` for NaN.
  Split exceeds(int64_t feature, int sign, double threshold, bool missing, int32_t yes, int32_t no) {
    // NaN becomes infinity, so where nothing exceeds the threshold, the numbers become 0.
    if (missing && sign * threshold == infinite) return {column_for(feature, 0, true), {no, yes}, 1};
    return {column_for(feature, sign, missing), {no, yes}, sign * threshold};
  }

  /// A binary search in sorted values.
  Split among(int64_t feature, std::span<const double> values, bool missing, int32_t yes, int32_t no) {
    const auto add = [&](const Split& split) {
      splits.push_back(split);
      return static_cast<int32_t>(splits.size() - 1);
    };
    const auto search = [&](std::span<const double> part) {
      return part.empty() ? no : add(among(feature, part, missing, yes, no));
    };
    const size_t middle = values.size() / 2;
    const int32_t below = search(values.first(middle)), above = search(values.subspan(middle + 1));
    const int32_t not_above = add(exceeds(feature, -1, values[middle], false, below, yes));
    return exceeds(feature, 1, values[middle], !missing, above, not_above);
  }

  int32_t column_for(int64_t feature, int factor, bool missing_exceeds) {
    const auto [known, is_new] =
        columns_.try_emplace(feature * 6 + (factor + 1) * 2 + missing_exceeds, sources.size());
    if (is_new) {
      sources.push_back(feature);
      factors.push_back(factor);
      fills.push_back(missing_exceeds ? infinite : -infinite);
    }
    return known->second;
  }

  std::unordered_map<int64_t, int32_t> columns_;
};

/// Gives the two children of each split neighbouring places, after every place that holds the split itself.
class Layout {
 public:
  Layout(const std::vector<Split>& splits, const Scope& scope)
      : splits_(splits), scope_(scope), visits_(splits.size()) {}

  /// Returns the tree's root, and the ends of its part of `branches`.
  std::array<int32_t, 3> add_tree(int32_t root) {
    const std::vector<int32_t> order = children_first(root);
    if (holds.size() + 2 * order.size() >= INT32_MAX) scope_.fail("the trees have too many nodes");
    const int32_t start = holds.size(), begin = branches.size();
    holds.push_back(root);
    for (const int32_t split : order | std::views::reverse) {
      visits_[split].first_child = holds.size();
      holds.insert(holds.end(), splits_[split].next.begin(), splits_[split].next.end());
    }
    for (int32_t place = start; place < std::ssize(holds); ++place) {
      const Split& split = splits_[holds[place]];
      nodes.push_back(std::max(split.column, 0));
      nodes.push_back(split.is_leaf() ? place : visits_[holds[place]].first_child);
      if (!split.is_leaf()) branches.push_back(place);
    }
    depth = std::max(depth, visits_[root].height);
    return {start, begin, static_cast<int32_t>(branches.size())};
  }

  /// The split in each place.
  std::vector<int32_t> holds;
  std::vector<int32_t> nodes, branches;
  int32_t depth = 0;

 private:
  struct Visit {
    int32_t opened = 0, closed = 0;  ///< the last tree in which it was
    int32_t height = 0, first_child = 0;
  };

  /// The splits of a tree that are no leaves. A tree may be too deep to recurse.
  std::vector<int32_t> children_first(int32_t root) {
    ++tree_;
    std::vector<int32_t> order, stack{root};
    while (!stack.empty()) {
      const int32_t at = stack.back();
      const Split& split = splits_[at];
      Visit& visit = visits_[at];
      if (split.is_leaf() || visit.closed == tree_) {
        stack.pop_back();
      } else if (visit.opened == tree_) {
        visit.closed = tree_;
        visit.height = 1 + std::max(visits_[split.next[0]].height, visits_[split.next[1]].height);
        order.push_back(at);
      } else {
        visit.opened = tree_;
        for (const int32_t child : split.next) {
          if (visits_[child].opened == tree_ && visits_[child].closed != tree_)
            scope_.fail("a tree has a cycle");
          stack.push_back(child);
        }
      }
    }
    return order;
  }

  const std::vector<Split>& splits_;
  const Scope& scope_;
  std::vector<Visit> visits_;
  int32_t tree_ = 0;
};

/// Finds the votes of a leaf.
class Ballot {
 public:
  Ballot(const Forest& forest, size_t nodes) : starts_(nodes + 2), votes_(forest.votes.size()) {
    for (const Forest::Vote& vote : forest.votes) ++starts_[vote.node + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (const Forest::Vote& vote : forest.votes) votes_[starts_[vote.node + 1]++] = &vote;
  }

  std::span<const Forest::Vote* const> of(int32_t node) const {
    return std::span(votes_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }

 private:
  std::vector<size_t> starts_;
  std::vector<const Forest::Vote*> votes_;
};

using Tree = std::array<int32_t, 3>;
using Groups = std::vector<std::vector<Tree>>;

/// The trees of each output, if no tree votes for several. Multi-class boosting grows such trees.
std::optional<Groups> by_output(const std::vector<Tree>& trees, const Layout& layout, const Ballot& ballot,
                                int64_t outputs) {
  if (outputs > std::ssize(trees)) return std::nullopt;
  Groups groups(outputs);
  for (size_t i = 0; i < trees.size(); ++i) {
    const int64_t end = i + 1 < trees.size() ? trees[i + 1][0] : std::ssize(layout.holds);
    std::optional<int64_t> output;
    for (int64_t place = trees[i][0]; place < end; ++place) {
      for (const Forest::Vote* vote : ballot.of(layout.holds[place])) {
        if (output.value_or(vote->output) != vote->output) return std::nullopt;
        output = vote->output;
      }
    }
    groups[output.value_or(0)].push_back(trees[i]);
  }
  return groups;
}

/// The largest number of the type that is at most `x`, so that `feature > x` keeps its meaning.
double rounded_down(double x, DType dtype) {
  constexpr double largest = std::numeric_limits<float>::max();
  if (dtype == f64 || std::isinf(x)) return x;
  const auto nearest = static_cast<float>(std::clamp(x, -largest, largest));
  return nearest <= x ? nearest : std::nextafter(nearest, -std::numeric_limits<float>::infinity());
}

Tensor floats(const std::vector<double>& values, DType dtype) {
  if (dtype == f64) return Tensor::from(values);
  return Tensor::from(std::vector<float>(values.begin(), values.end()));
}

}  // namespace

double absent_vote(Aggregate aggregate) {
  return aggregate == Aggregate::min ? infinite : aggregate == Aggregate::max ? -infinite : 0;
}

TreeTables tables_of(const Forest& forest, const TensorType& features, DType dtype, Aggregate aggregate,
                     const Scope& scope) {
  expect_well_formed(forest, features.shape[1], scope);
  Splitter splitter(forest);
  const int32_t silent_leaf = splitter.splits.size();
  splitter.splits.emplace_back();
  const Ballot ballot(forest, splitter.splits.size());
  Layout layout(splitter.splits, scope);
  std::vector<Tree> trees;
  trees.reserve(forest.roots.size());
  for (const int64_t root : forest.roots) trees.push_back(layout.add_tree(root));

  Groups groups;
  int64_t width = forest.outputs;
  if (aggregate != Aggregate::sum && aggregate != Aggregate::mean) {
    for (const Tree& tree : trees) groups.push_back({tree});
  } else if (std::optional<Groups> separate = by_output(trees, layout, ballot, forest.outputs)) {
    groups = std::move(*separate);
    width = 1;
  } else {
    groups = {trees};
  }
  size_t group_size = 0;
  for (const std::vector<Tree>& group : groups) group_size = std::max(group_size, group.size());
  const Tree filler = layout.add_tree(silent_leaf);
  std::vector<int32_t> tree_table;
  for (std::vector<Tree>& group : groups) {
    group.resize(group_size, filler);
    for (const Tree& tree : group) tree_table.insert(tree_table.end(), tree.begin(), tree.end());
  }
  // An empty operand would leave the op without its kernel. No tree's part has this element.
  if (layout.branches.empty()) layout.branches.push_back(0);

  const int64_t places = std::ssize(layout.holds);
  std::vector<double> thresholds(places), votes(element_count(Shape{places, width}), absent_vote(aggregate));
  for (int64_t place = 0; place < places; ++place) {
    thresholds[place] = rounded_down(splitter.splits[layout.holds[place]].threshold, features.dtype);
    for (const Forest::Vote* vote : ballot.of(layout.holds[place])) {
      double& total = votes[place * width + (width == 1 ? 0 : vote->output)];
      total = aggregate == Aggregate::min   ? std::min(total, vote->weight)
              : aggregate == Aggregate::max ? std::max(total, vote->weight)
                                            : total + vote->weight;
    }
  }
  return {.sources = Tensor::from(splitter.sources),
          .factors = floats(splitter.factors, features.dtype),
          .fills = floats(splitter.fills, features.dtype),
          .trees = Tensor::from(tree_table, {std::ssize(groups), static_cast<int64_t>(group_size), 3}),
          .nodes = Tensor::from(layout.nodes, {places, 2}),
          .thresholds = floats(thresholds, features.dtype),
          .votes = floats(votes, dtype).reshape({places, width}),
          .branches = Tensor::from(layout.branches),
          .depth = layout.depth};
}

}  // namespace weft::detail
