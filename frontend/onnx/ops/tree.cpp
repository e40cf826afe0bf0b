#include "ops/scores.h"

namespace weft::onnx {
namespace {

enum Test : uint8_t { at_most, less, at_least, greater, equal, unequal, member };
constexpr std::array<Value (*)(const Operand&, const Operand&), member> comparisons{
    weft::operator<=, (weft::operator<), weft::operator>=, (weft::operator>), weft::operator==,
    weft::operator!= };
enum class Aggregate : uint8_t { average, sum, min, max };

/// Both forms of an ensemble become this. Every row goes down all trees at once, a level in each step, and a
/// leaf leads to itself.
class Forest {
 public:
  struct Branch {
    int64_t feature = 0;
    double threshold = 0;
    Test test = at_most;
    bool takes_missing = false;
    int64_t if_true = 0, if_false = 0;
    std::vector<double> members;
    std::vector<std::pair<int64_t, double>> votes;  ///< of a leaf: a target and a weight
  };

  int64_t add_leaf() {
    const int64_t self = std::ssize(nodes);
    nodes.push_back({.if_true = self, .if_false = self});
    return self;
  }

  /// [rows, targets]
  Value scores(const Value& x, int64_t targets, Aggregate aggregate) const {
    if (roots.empty()) fail("it has no tree");
    const int64_t depth = checked_depth(x.shape(1), targets);
    const auto step = [&](const Value& at, const std::tuple<>& none) {
      return std::pair{descend(x, at), none};
    };
    const Value leaves = scan(step, expand(Tensor::from(roots).to(i32), {x.shape(0), std::ssize(roots)}),
                              std::tuple(), {.length = depth})
                             .first;

    const bool adds = aggregate <= Aggregate::sum, is_least = aggregate == Aggregate::min;
    const double absent = adds ? 0 : is_least ? infinity : -infinity;
    const Value votes = index_select(table(x.dtype(), {std::ssize(nodes), targets},
                                           [&](int64_t i) {
                                             double total = absent;
                                             for (const auto& [target, weight] : nodes[i / targets].votes)
                                               if (target == i % targets)
                                                 total = adds       ? total + weight
                                                         : is_least ? std::min(total, weight)
                                                                    : std::max(total, weight);
                                             return total;
                                           }),
                                     0, leaves);
    // Rounded once, so that a tie of votes stays one in any order.
    if (adds)
      return as(aggregate == Aggregate::sum ? sum(as(votes, f64), 1) : mean(as(votes, f64), 1), x.dtype());
    const Value best = is_least ? min(votes, 1) : max(votes, 1);
    return where(best == absent, 0, best);
  }

  std::vector<Branch> nodes;
  Shape roots;

 private:
  int64_t checked_depth(int64_t features, int64_t targets) const {
    std::set<int64_t> level(roots.begin(), roots.end());
    for (int64_t depth = 0; depth <= std::ssize(nodes); ++depth) {
      std::set<int64_t> next;
      for (const int64_t at : level) {
        if (at < 0 || at >= std::ssize(nodes)) fail("a branch leads to no node");
        const Branch& node = nodes[at];
        if (node.feature < 0 || node.feature >= features)
          fail("a node tests the feature {}, but there are {}", node.feature, features);
        for (const auto& [target, weight] : node.votes)
          if (target < 0 || target >= targets)
            fail("a leaf votes for the target {}, but there are {}", target, targets);
        if (node.if_true != at || node.if_false != at) next.insert({node.if_true, node.if_false});
      }
      if (next.empty()) return depth;
      level = std::move(next);
    }
    fail("a tree has a cycle");
  }

  Value descend(const Value& x, const Value& at) const {
    const auto field = [&](DType dtype, const auto& read) {
      return index_select(
          table(dtype, {std::ssize(nodes)}, [&](int64_t i) { return std::invoke(read, nodes[i]); }), 0, at);
    };
    const Value value = gather(x, 1, field(i32, &Branch::feature)),
                threshold = field(x.dtype(), &Branch::threshold);
    std::set<Test> tests;
    for (const Branch& node : nodes)
      if (node.if_true != node.if_false) tests.insert(node.test);
    Value holds = isnan(value) & field(boolean, &Branch::takes_missing);
    for (const Test test : tests) {
      const Value passes = test == member ? is_member(value, at) : comparisons[test](value, threshold);
      holds = holds | (tests.size() == 1 ? passes : passes & field(boolean, [&](const Branch& node) {
                                                      return node.test == test;
                                                    }));
    }
    return where(holds, field(i32, &Branch::if_true), field(i32, &Branch::if_false));
  }

  Value is_member(const Value& value, const Value& at) const {
    int64_t most = 1;
    for (const Branch& node : nodes) most = std::max(most, std::ssize(node.members));
    const Value sets = table(value.dtype(), {std::ssize(nodes), most}, [&](int64_t i) {
      const std::vector<double>& members = nodes[i / most].members;
      return i % most < std::ssize(members) ? members[i % most] : std::nan("");
    });
    return any(index_select(sets, 0, at) == unsqueeze(value, -1), -1);
  }
};

/// An attribute with an element for each node or vote.
template <class List>
List column(List list, size_t count, std::string_view name) {
  if (list.size() != count) fail("{} has {} elements, not {}", name, list.size(), count);
  return list;
}

Shape column(const Node& node, const std::string& name, size_t count) {
  return column(node.integers(name), count, name);
}

Shape missing_rules(const Node& node, size_t count) {
  const std::string name = "nodes_missing_value_tracks_true";
  return node.integers(name).empty() ? Shape(count) : column(node, name, count);
}

/// The form in which nodes are named by a tree and a number. `stem` starts the names of the votes'
/// attributes.
Forest numbered_forest(const Node& node, const std::string& stem) {
  static const std::vector<std::string> modes{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                              "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const std::vector<std::string> kinds = node.texts("nodes_modes");
  const size_t count = kinds.size();
  const Shape trees = column(node, "nodes_treeids", count), numbers = column(node, "nodes_nodeids", count),
              features = column(node, "nodes_featureids", count),
              if_true = column(node, "nodes_truenodeids", count),
              if_false = column(node, "nodes_falsenodeids", count), missing = missing_rules(node, count);
  const std::vector<double> thresholds =
      column(numbers_or_tensor(node, "nodes_values"), count, "nodes_values");
  Forest forest;
  std::map<std::pair<int64_t, int64_t>, int64_t> places;
  for (size_t i = 0; i < count; ++i) places[{trees[i], numbers[i]}] = forest.add_leaf();
  const auto place = [&](int64_t tree, int64_t number) {
    if (!places.contains({tree, number})) fail("tree {} has no node {}", tree, number);
    return places[{tree, number}];
  };
  std::set<int64_t> seen;
  for (size_t i = 0; i < count; ++i) {
    if (seen.insert(trees[i]).second) forest.roots.push_back(i);
    if (kinds[i] == "LEAF") continue;
    const auto mode = std::ranges::find(modes, kinds[i]);
    if (mode == modes.end()) fail("there is no mode '{}'", kinds[i]);
    forest.nodes[i] = {features[i],
                       thresholds[i],
                       static_cast<Test>(mode - modes.begin()),
                       missing[i] != 0,
                       place(trees[i], if_true[i]),
                       place(trees[i], if_false[i])};
  }
  const std::vector<double> weights = numbers_or_tensor(node, stem + "_weights");
  const Shape voting_trees = column(node, stem + "_treeids", weights.size()),
              voters = column(node, stem + "_nodeids", weights.size()),
              targets = column(node, stem + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.nodes[place(voting_trees[i], voters[i])].votes.emplace_back(targets[i], weights[i]);
  return forest;
}

Value plus_base(const Value& scores, const std::vector<double>& base) {
  return base.empty() ? scores : scores + Tensor::from(base).to(scores.dtype());
}

Value regressor(const Node& node) {
  const auto aggregate =
      std::array{Aggregate::sum, Aggregate::average, Aggregate::min,
                 Aggregate::max}[choice(node, "aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const Value scores =
      numbered_forest(node, "target").scores(features_of(node), positive(node, "n_targets", 1), aggregate);
  return as(transformed(plus_base(scores, numbers_or_tensor(node, "base_values")), post_transform_of(node)),
            f32);
}

// The text leaves open what two classes with votes for only one mean. Converters take those for the second's.
Results classifier(const Node& node) {
  const Shape labels = labels_of(node, "classlabels_int64s"), voted = node.integers("class_ids");
  Value scores = numbered_forest(node, "class").scores(features_of(node), std::ssize(labels), Aggregate::sum);
  std::vector<double> base = numbers_or_tensor(node, "base_values");
  if (labels.size() == 2 && std::set(voted.begin(), voted.end()).size() == 1) {
    scores = slice(scores, 1, voted[0], voted[0] + 1);
    if (base.size() == 2) base = {base[voted[0]]};
  }
  const bool is_probability = std::ranges::all_of(numbers_or_tensor(node, "class_weights"),
                                                  [](double weight) { return weight >= 0; });
  return classified(node, plus_base(scores, base), labels, is_probability);
}

Value ensemble(const Node& node) {
  const std::vector<double> thresholds = node.tensor("nodes_splits").to_vector<double>(),
                            weights = node.tensor("leaf_weights").to_vector<double>(),
                            members = node.has("membership_values")
                                          ? node.tensor("membership_values").to_vector<double>()
                                          : std::vector<double>();
  const size_t count = thresholds.size();
  const Shape tests = column(node.tensor("nodes_modes").to_vector<int64_t>(), count, "nodes_modes"),
              features = column(node, "nodes_featureids", count), missing = missing_rules(node, count),
              targets = column(node, "leaf_targetids", weights.size());
  const auto children = [&](const std::string& side) {
    Shape places = column(node, "nodes_" + side + "nodeids", count);
    for (size_t i = 0; const int64_t is_leaf : column(node, "nodes_" + side + "leafs", count)) {
      if (std::cmp_greater_equal(static_cast<uint64_t>(places[i]), is_leaf != 0 ? weights.size() : count))
        fail("a branch leads to no node");
      places[i++] += is_leaf != 0 ? count : 0;
    }
    return places;
  };
  const Shape if_true = children("true"), if_false = children("false");
  Forest forest{.roots = node.integers("tree_roots")};
  auto next_member = members.begin();
  for (size_t i = 0; i < count; ++i) {
    if (tests[i] < 0 || tests[i] > member) fail("there is no mode {}", tests[i]);
    forest.nodes.push_back(
        {features[i], thresholds[i], static_cast<Test>(tests[i]), missing[i] != 0, if_true[i], if_false[i]});
    while (tests[i] == member && next_member != members.end() && !std::isnan(*next_member++))
      forest.nodes[i].members.push_back(next_member[-1]);
  }
  for (size_t i = 0; i < weights.size(); ++i)
    forest.nodes[forest.add_leaf()].votes = {{targets[i], weights[i]}};
  const int64_t aggregate = node.integer("aggregate_function", 1),
                transform = node.integer("post_transform", 0);
  if (aggregate < 0 || aggregate > 3 || transform < 0 || transform > 4)
    fail("its aggregate_function or post_transform is unknown");
  const Value scores =
      forest.scores(features_of(node), positive(node, "n_targets", 1), static_cast<Aggregate>(aggregate));
  return as(transformed(scores, static_cast<PostTransform>(transform)), node[0].dtype());
}

}  // namespace

Ops tree_ops() {
  static const std::string shared =
      "base_values base_values_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates "
      "nodes_hitrates_as_tensor "
      "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids "
      "nodes_values nodes_values_as_tensor post_transform ";
  static const std::string of_regressor = shared +
                                          "aggregate_function n_targets target_ids target_nodeids "
                                          "target_treeids target_weights target_weights_as_tensor";
  static const std::string of_classifier = shared +
                                           "class_ids class_nodeids class_treeids class_weights "
                                           "class_weights_as_tensor classlabels_int64s classlabels_strings";
  return {
      {"ai.onnx.ml.TreeEnsembleRegressor", of_regressor, regressor},
      {"ai.onnx.ml.TreeEnsembleClassifier", of_classifier, classifier},
      {"ai.onnx.ml.TreeEnsemble",
       "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
       "nodes_falsenodeids nodes_featureids "
       "nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_splits nodes_trueleafs "
       "nodes_truenodeids post_transform tree_roots",
       ensemble},
  };
}

}  // namespace weft::onnx
