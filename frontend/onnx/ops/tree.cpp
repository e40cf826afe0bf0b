#include "ops/scores.h"
#include "weft/trees.h"

namespace weft::onnx {
namespace {

/// ONNX's modes, in the order of their numbers.
constexpr std::array tests{Forest::at_most, Forest::less,    Forest::at_least, Forest::greater,
                           Forest::equal,   Forest::unequal, Forest::member};

/// NaN is unequal to everything, whatever the node says of missing values.
Forest::Node branch(int64_t mode, int64_t feature, double threshold, int64_t if_true, int64_t if_false,
                    bool tracks_true) {
  if (mode < 0 || mode >= std::ssize(tests)) fail("there is no mode {}", mode);
  return {tests[mode], feature, threshold, if_true, if_false, tracks_true || tests[mode] == Forest::unequal};
}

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
Forest numbered_forest(const Node& node, const std::string& stem, int64_t outputs) {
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
  Forest forest{.nodes = std::vector<Forest::Node>(count), .outputs = outputs};
  std::map<std::pair<int64_t, int64_t>, int64_t> places;
  for (size_t i = 0; i < count; ++i) places[{trees[i], numbers[i]}] = i;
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
    forest.nodes[i] = branch(mode - modes.begin(), features[i], thresholds[i], place(trees[i], if_true[i]),
                             place(trees[i], if_false[i]), missing[i] != 0);
  }
  const std::vector<double> weights = numbers_or_tensor(node, stem + "_weights");
  const Shape voting_trees = column(node, stem + "_treeids", weights.size()),
              voters = column(node, stem + "_nodeids", weights.size()),
              targets = column(node, stem + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.votes.push_back({place(voting_trees[i], voters[i]), targets[i], weights[i]});
  return forest;
}

Value plus_base(const Value& scores, const std::vector<double>& base) {
  return base.empty() ? scores : scores + Tensor::from(base).to(scores.dtype());
}

Value regressor(const Node& node) {
  const auto aggregate =
      std::array{Aggregate::sum, Aggregate::mean, Aggregate::min,
                 Aggregate::max}[choice(node, "aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const Value scores = tree_ensemble(
      features_of(node), numbered_forest(node, "target", positive(node, "n_targets", 1)), {aggregate});
  return as(transformed(plus_base(scores, numbers_or_tensor(node, "base_values")), post_transform_of(node)),
            f32);
}

// The text leaves open what two classes with votes for only one mean. Converters take those for the second's.
Results classifier(const Node& node) {
  const Shape labels = labels_of(node, "classlabels_int64s"), voted = node.integers("class_ids");
  Forest forest = numbered_forest(node, "class", std::ssize(labels));
  std::vector<double> base = numbers_or_tensor(node, "base_values");
  if (labels.size() == 2 && std::set(voted.begin(), voted.end()).size() == 1 &&
      (voted[0] == 0 || voted[0] == 1)) {
    forest.outputs = 1;
    for (Forest::Vote& vote : forest.votes) vote.output = 0;
    if (base.size() == 2) base = {base[voted[0]]};
  }
  const bool is_probability = std::ranges::all_of(numbers_or_tensor(node, "class_weights"),
                                                  [](double weight) { return weight >= 0; });
  return classified(node, plus_base(tree_ensemble(features_of(node), forest), base), labels, is_probability);
}

Value ensemble(const Node& node) {
  const std::vector<double> thresholds = node.tensor("nodes_splits").to_vector<double>(),
                            weights = node.tensor("leaf_weights").to_vector<double>(),
                            members = node.has("membership_values")
                                          ? node.tensor("membership_values").to_vector<double>()
                                          : std::vector<double>();
  const size_t count = thresholds.size();
  const Shape modes = column(node.tensor("nodes_modes").to_vector<int64_t>(), count, "nodes_modes"),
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
  Forest forest{.roots = node.integers("tree_roots"), .outputs = positive(node, "n_targets", 1)};
  auto next_member = members.begin();
  for (size_t i = 0; i < count; ++i) {
    forest.nodes.push_back(
        branch(modes[i], features[i], thresholds[i], if_true[i], if_false[i], missing[i] != 0));
    if (forest.nodes[i].test != Forest::member) continue;
    // Each node's set ends with a NaN.
    const auto end = std::find_if(next_member, members.end(), [](double each) { return std::isnan(each); });
    forest.members[i].assign(next_member, end);
    next_member = end == members.end() ? end : end + 1;
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    forest.votes.push_back({std::ssize(forest.nodes), targets[i], weights[i]});
    forest.nodes.emplace_back();
  }
  const int64_t aggregate = node.integer("aggregate_function", 1),
                transform = node.integer("post_transform", 0);
  if (aggregate < 0 || aggregate > 3 || transform < 0 || transform > 4)
    fail("its aggregate_function or post_transform is unknown");
  constexpr std::array aggregates{Aggregate::mean, Aggregate::sum, Aggregate::min, Aggregate::max};
  const Value scores = tree_ensemble(features_of(node), forest, {aggregates[aggregate]});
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
      {"ai.onnx.ml.TreeEnsembleClassifier",
       of_classifier,
       {},
       [](const Node& node) { return with_text_labels(node, classifier); }},
      {"ai.onnx.ml.TreeEnsemble",
       "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
       "nodes_falsenodeids nodes_featureids "
       "nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_splits nodes_trueleafs "
       "nodes_truenodeids post_transform tree_roots",
       ensemble},
  };
}

}  // namespace weft::onnx
