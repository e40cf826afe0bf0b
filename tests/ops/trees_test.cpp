// Random forests, through the interpreter and on every device, against a plain descent.

#include "weft/trees.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <cmath>
#include <random>

#include "support/cases.h"
#include "support/temporary.h"

namespace weft::testing {
namespace {

// Features and thresholds come from one short list, so ties are common. 0.1 is no f32.
const std::vector<double> values{-INFINITY, -1e300, -2, -0.0, 0, 0.1, 0.1F, 1, 2, 3, 1e300, INFINITY};

struct Sizes {
  int64_t rows, trees, branches, outputs;
  bool has_one_output_a_tree = false;
};
constexpr int64_t features = 5;

Forest random_forest(const Sizes& sizes, std::mt19937& random) {
  Forest forest{.outputs = sizes.outputs};
  const auto value = [&] { return values[random() % values.size()]; };
  for (int64_t tree = 0; tree < sizes.trees; ++tree) {
    std::vector<int64_t> leaves{std::ssize(forest.nodes)};
    forest.roots.push_back(leaves[0]);
    forest.nodes.emplace_back();
    for (int64_t i = 0; i < sizes.branches; ++i) {
      const int64_t child = std::ssize(forest.nodes),
                    at = std::exchange(leaves[random() % leaves.size()], child);
      const auto test = static_cast<Forest::Test>(1 + random() % Forest::member);
      forest.nodes[at] = {
          test, static_cast<int64_t>(random() % features), value(), child, child + 1, random() % 2 == 0};
      for (size_t n = test == Forest::member ? random() % 5 : 0; n > 0; --n)
        forest.members[at].push_back(value());
      forest.nodes.resize(child + 2);
      leaves.push_back(child + 1);
    }
    // Small integers, whose sums are exact.
    for (const int64_t leaf : leaves)
      for (size_t n = random() % 4; n > 0; --n)
        forest.votes.push_back(
            {leaf, (sizes.has_one_output_a_tree ? tree : static_cast<int64_t>(random())) % sizes.outputs,
             static_cast<double>(random() % 99) - 50.5});
  }
  return forest;
}

Tensor random_rows(int64_t rows, DType dtype, std::mt19937& random) {
  const Tensor x(dtype, {rows, features});
  for (int64_t i = 0; i < x.size(); ++i) x.set(i, random() % 8 == 0 ? NAN : values[random() % values.size()]);
  return x;
}

bool passes(const Forest& forest, int64_t at, double x) {
  const Forest::Node& node = forest.nodes[at];
  if (std::isnan(x)) return node.missing_is_true;
  if (node.test == Forest::member)
    return forest.members.contains(at) && std::ranges::count(forest.members.at(at), x) > 0;
  const double t = node.threshold;
  return std::array{x <= t, (x < t), x >= t, (x > t), x == t, x != t}[node.test - Forest::at_most];
}

Tensor descend(const Forest& forest, const Tensor& x, Aggregate aggregate, DType dtype) {
  const int64_t rows = x.shape()[0], trees = std::ssize(forest.roots);
  const bool is_apart = aggregate == Aggregate::none;
  const Tensor result(dtype, is_apart ? Shape{rows, trees, forest.outputs} : Shape{rows, forest.outputs});
  std::multimap<int64_t, Forest::Vote> votes;
  for (const Forest::Vote& vote : forest.votes) votes.emplace(vote.node, vote);
  std::vector<std::optional<double>> totals(result.size());
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t tree = 0; tree < trees; ++tree) {
      int64_t at = forest.roots[tree];
      while (forest.nodes[at].test != Forest::leaf) {
        const Forest::Node& node = forest.nodes[at];
        at = passes(forest, at, x.get(row * features + node.feature).as<double>()) ? node.if_true
                                                                                   : node.if_false;
      }
      for (auto [each, end] = votes.equal_range(at); each != end; ++each) {
        const double weight = each->second.weight;
        auto& total = totals[(is_apart ? row * trees + tree : row) * forest.outputs + each->second.output];
        total = aggregate == Aggregate::min   ? std::min(total.value_or(weight), weight)
                : aggregate == Aggregate::max ? std::max(total.value_or(weight), weight)
                                              : total.value_or(0) + weight;
      }
    }
  }
  for (int64_t i = 0; i < result.size(); ++i)
    result.set(i, totals[i].value_or(0) / (aggregate == Aggregate::mean ? trees : 1));
  return result;
}

Case case_of(const std::string& name, const Sizes& sizes, DType dtype,
             const TreeEnsembleOptions& options = {}) {
  std::mt19937 random(sizes.rows + sizes.trees);
  const Forest forest = random_forest(sizes, random);
  const Tensor x = random_rows(sizes.rows, dtype, random);
  const DType result = options.dtype.value_or(dtype == f64 ? f64 : f32);
  return {name,
          [=](const Values& in) { return Values{tree_ensemble(in[0], forest, options)}; },
          {x},
          {descend(forest, x, options.aggregate, result)},
          {{options.aggregate == Aggregate::mean ? 1.0 : 0.0}}};
}

std::vector<Case> cases() {
  return {case_of("small trees", {203, 9, 12, 1}, f32),
          case_of("small trees in f64", {75, 5, 7, 1}, f64),
          case_of("small trees, few rows", {13, 3, 3, 3}, f32, {.dtype = f64}),
          case_of("deep trees", {150, 3, 600, 1}, f32),
          case_of("deep trees, wide votes", {21, 2, 600, 19}, f64, {Aggregate::mean, f32}),
          case_of("one row", {1, 19, 20, 1}, f32),
          case_of("three rows", {3, 5, 20, 6}, f64),
          case_of("an output for each tree", {70, 11, 6, 3, true}, f32),
          case_of("only leaves", {9, 2, 0, 2}, f32),
          case_of("no rows", {0, 2, 4, 2}, f32),
          case_of("narrow floats", {17, 4, 9, 1}, f16),
          case_of("minimum", {33, 4, 9, 3}, f32, {Aggregate::min}),
          case_of("maximum", {5, 4, 9, 3}, f32, {Aggregate::max}),
          case_of("each tree apart", {40, 4, 9, 2}, f32, {Aggregate::none})};
}

const Forest stump{.nodes = {{Forest::at_most, 0, 2.5, 1, 2}, {}, {}},
                   .roots = {0},
                   .votes = {{.node = 1, .weight = -1}, {.node = 2, .weight = 1}}};

TEST_CASE("every test, tie and missing value takes its branch") {
  const std::vector<Case> all = cases();
  for (const Case& each : all) check_interpreted(each);
  for (const Device& device : case_devices()) check_compiled(all, device);
}

TEST_CASE("the size of the trees and of the batch chooses the schedule") {
  for (const auto& [sizes, words] : {std::pair{Sizes{203, 9, 12, 1}, "scans"},
                                     {Sizes{150, 3, 600, 1}, "down 1 trees"},
                                     {Sizes{1, 19, 20, 1}, "down 8 trees"}}) {
    std::mt19937 random(sizes.rows);
    Graph graph;
    graph.output("y",
                 tree_ensemble(graph.input("x", f32, {sizes.rows, features}), random_forest(sizes, random)));
    const std::string kernels = inspect(graph, Stage::kernel);
    CHECK(kernels.find(words) != std::string::npos);
    CHECK(kernels.find("func.func") == kernels.rfind("func.func"));
  }
}

TEST_CASE("the code does not grow with the forest") {
  const auto lines = [](int64_t trees) {
    std::mt19937 random(trees);
    Graph graph;
    graph.output(
        "y", tree_ensemble(graph.input("x", f32, {64, features}), random_forest({64, trees, 12, 1}, random)));
    return std::ranges::count(inspect(graph, Stage::kernel), '\n');
  };
  CHECK(lines(2000) < 1.1 * lines(20));
}

TEST_CASE("a GPU without f64 sums in f32") {
  const Case each = case_of("no f64", {70, 11, 6, 3}, f32);
  Graph graph;
  graph.output("y", each.function({graph.input("x", f32, each.operands[0].shape())})[0]);
  CHECK(inspect(graph, Stage::opencl, {.gpu = {.has_f64 = false}}).find("double") == std::string::npos);
  for (Device device : devices()) {
    device.options.gpu.has_f64 = false;
    if (device.options.target != "cpu") check_compiled({&each, 1}, device);
  }
}

TEST_CASE("the gradient passes round the trees") {
  const Case each{
      "gradient",
      [](const Values& in) { return Values{grad(sum(tree_ensemble(in[0], stump) * in[0]), in[0])}; },
      {Tensor::from<float>({2.5, 3}, {2, 1})},
      {Tensor::from<float>({-1, 1}, {2, 1})}};
  check_interpreted(each);
  check_dealt({&each, 1});
}

/// The op itself, with its tables as inputs: 2 trees in 7 nodes. It also gives the gradient of the votes.
Graph bare_op(int64_t rows, int64_t branches) {
  const TemporaryFolder folder;
  return Graph::load(folder.write("trees.mlir", fmt::format(R"(
    !x = tensor<{0}x5xf32>
    !y = tensor<{0}x1x1xf32>
    !votes = tensor<7x1xf32>
    func.func @main(%x: !x, %trees: tensor<1x2x3xi32>, %nodes: tensor<7x2xi32>, %thresholds: tensor<7xf32>,
                    %votes: !votes, %branches: tensor<{1}xi32>) -> (!y, tensor<1x1xf32>) {{
      %y = weft.tree_ensemble %x, %trees, %nodes, %thresholds, %votes, %branches {{depth = 3}}
          : (!x, tensor<1x2x3xi32>, tensor<7x2xi32>, tensor<7xf32>, !votes, tensor<{1}xi32>) -> !y
      %of_votes = weft.grad %y, %y wrt(%votes) : (!y, !y, !votes) -> !votes
      %total = weft.reduce sum %of_votes over [0] : (!votes) -> tensor<1x1xf32>
      return %y, %total : !y, tensor<1x1xf32>
    }})",
                                                            rows, branches)));
}

TEST_CASE("broken tables cause no stray access and no endless loop") {
  const auto garbage = [](const Shape& shape, std::mt19937& random) {
    const Tensor table(i32, shape);
    for (int32_t& each : table.span<int32_t>()) each = random() % 3 == 0 ? random() : random() % 12 - 2;
    return table;
  };
  // A scan, a walk of rows and a walk of trees.
  for (const auto& [rows, branches] : {std::pair{70, 6}, {70, 900}, {1, 6}}) {
    std::mt19937 random(rows + branches);
    Context context(compile(bare_op(rows, branches)));
    for (int trial = 0; trial < 50; ++trial) {
      // With equal votes, it does not matter where a row ends.
      const Expectation two_votes{
          "garbage",
          {random_rows(rows, f32, random), garbage({1, 2, 3}, random), garbage({7, 2}, random),
           Tensor(f32, {7}), Tensor::full({f32, {7, 1}}, 1), garbage({branches}, random)},
          {Tensor::full({f32, {rows, 1, 1}}, 2), Tensor::full({f32, {1, 1}}, 4 * rows)}};
      CHECK(two_votes.check(context, "main") == "");
    }
  }
}

TEST_CASE("a malformed forest is refused") {
  const std::vector<std::pair<void (*)(Forest&), const char*>> mistakes{
      {[](Forest& f) { f.roots.clear(); }, "there is no tree"},
      {[](Forest& f) { f.roots[0] = 3; }, "a tree starts at the node 3, but there are 3"},
      {[](Forest& f) { f.nodes[0].if_true = -1; }, "a branch leads to the node -1"},
      {[](Forest& f) { f.nodes[0].if_false = 0; }, "a tree has a cycle"},
      {[](Forest& f) { f.nodes[2] = f.nodes[0]; }, "a tree has a cycle"},
      {[](Forest& f) { f.nodes[0].feature = 2; }, "a node tests the feature 2, but there are 2"},
      {[](Forest& f) { f.nodes[0].threshold = NAN; }, "threshold is NaN"},
      {[](Forest& f) { f.votes[0].node = 7; }, "a vote is of the node 7"},
      {[](Forest& f) { f.votes[0].output = 1; }, "a leaf votes for the output 1, but there are 1"},
      {[](Forest& f) { f.outputs = 0; }, "0 is not a valid number of outputs"}};
  Graph graph;
  const Value x = graph.input("x", f32, {4, 2});
  for (const auto& [spoil, message] : mistakes) {
    Forest forest = stump;
    spoil(forest);
    CHECK_THROWS_WITH_AS(tree_ensemble(x, forest), doctest::Contains(message), Error);
  }
  CHECK_THROWS_WITH(tree_ensemble(flatten(x), stump),
                    doctest::Contains("expected floats of [rows, features]"));
  CHECK_THROWS_WITH(tree_ensemble(x, stump, {.dtype = f16}), doctest::Contains("must be f32 or f64"));
}

}  // namespace
}  // namespace weft::testing
