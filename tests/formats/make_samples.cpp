// usage: make-format-samples FOLDER
//
// Writes a sample of each stored format to a new folder, and what using it gives. Do that whenever a release
// changes a format.

#include <fmt/core.h>

#include <regex>

#include "formats/uses.h"
#include "weft/collectives.h"
#include "weft/runtime/files.h"
#include "weft/trees.h"

namespace weft::testing {
namespace {

namespace fs = std::filesystem;

/// A training step with most kinds of op, and a prediction whose weights are prepared.
Graph program() {
  const nn::Conv1d filter(1, 2, 3, {.padding = 1});
  const nn::BatchNorm1d norm(2);
  const nn::GRU recurrent(4, 4, {.batch_first = true});
  const nn::Linear head(8, 3), frozen(4, 16);
  const Variable offset("offset", Tensor::from<float>({1, 2, 3}), {.writable = true});
  const optim::SGD sgd(head.parameters(), {.lr = 0.1, .momentum = 0.9});
  const Forest stump{.nodes = {{Forest::at_most, 0, 1.5, 1, 2}, {}, {}},
                     .roots = {0},
                     .votes = {{.node = 1, .weight = -1}, {.node = 2, .weight = 1}}};

  Graph graph("step");
  const Value x = graph.input("x", f32, {8, 4}), y = graph.input("y", i64, {8});
  const Value tokens = recurrent(gelu(norm(filter(unsqueeze(x, 1))))).output;
  const Value mixed = layer_norm(scaled_dot_product_attention(tokens, tokens, tokens, {.is_causal = true}));
  const Value loss = nn::cross_entropy(head(nn::dropout(flatten(mixed, 1), 0.25)) + offset, y);
  sgd.minimize(loss);
  graph.output("loss", all_mean(loss));
  graph.output("sorted", cumsum(sort(x).values, 1));
  graph.output("counts", scatter_add(zeros({3}, i32), 0, y, 1));
  graph.output("pooled", max_pool1d(tokens, 2));
  const Value halves = cast(cast(tile(x / 8, {4, 8}), f16), f32);
  graph.output("narrow", relu(nn::linear(halves, halves) - 1));
  graph.output("votes", tree_ensemble(x, stump));
  graph.output("doubled",
               while_loop([](Value v) { return v < 100; }, [](Value v) { return 2 * v; }, sum(x) / 50));
  graph.output(
      "window",
      cond(loss > 0, [&] { return dynamic_slice(x, 0, select(y, 0, 0), 2); }, [&] { return zeros({2, 4}); }));

  graph.add_entry("predict");
  const Value rows = graph.input(
      "x", f32, {4, 4}, {.axes = {batch_axis, ""}, .columns = {{"a"}, {"b"}, {"c"}, {"d", {"no", "yes"}}}});
  graph.output("p", softmax(head(slice(frozen(rows), 1, 0, 8)) + offset, 1), {.axes = {batch_axis, ""}});
  return graph;
}

/// It has each kind of bound, and kernels that skip padding.
Graph bounded() {
  const nn::Linear layer(4, 32);
  Graph graph;
  const Value x = graph.input("x", f32, {24, 4}, {.axes = {"rows", ""}});
  graph.output("derived", softmax(layer(concat({x, flip(x, 0)})), 0));
  graph.output("data", masked_select(x, x > mean(x)));
  return graph;
}

void save_text(const Graph& graph, const fs::path& path) {
  graph.save(path);
  // Locations keep the names of their files, but not the folders of this checkout.
  files::write(path, std::regex_replace(files::read(path), std::regex("\"/[^\"]*/"), "\""));
}

std::vector<ml::Step> estimators() {
  using namespace ml;
  const ForestOptions forest{.n_estimators = 2, .max_depth = 2};
  const ColumnTransformer columns({{"scaled", StandardScaler(), {0, 1}}},
                                  {.remainder = Remainder::passthrough});
  return {LinearRegression(),
          Ridge(),
          Lasso({.alpha = 0.01}),
          ElasticNet({.alpha = 0.01}),
          BayesianRidge(),
          LogisticRegression({.class_weight = {{0, 2}}}),
          LinearSVC(),
          LinearDiscriminantAnalysis(),
          QuadraticDiscriminantAnalysis({.reg_param = 0.1}),
          KNeighborsClassifier(),
          KNeighborsRegressor(),
          GaussianNB(),
          MultinomialNB(),
          BernoulliNB({.binarize = 2}),
          KMeans({.n_clusters = 3}),
          DBSCAN({.eps = 1}),
          AgglomerativeClustering(),
          MeanShift(),
          GaussianMixture({.n_components = 2}),
          PCA(),
          KernelPCA({.n_components = 2}),
          FastICA({.n_components = 2}),
          TSNE({.perplexity = 5, .max_iter = 250}),
          StandardScaler(),
          MinMaxScaler(),
          OneHotEncoder(),
          LabelEncoder(),
          PolynomialFeatures(),
          SimpleImputer(),
          FunctionTransformer(),
          DecisionTreeClassifier({.max_depth = 2}),
          DecisionTreeRegressor({.max_depth = 2}),
          RandomForestClassifier(forest),
          RandomForestRegressor(forest),
          ExtraTreesClassifier(forest),
          ExtraTreesRegressor(forest),
          GradientBoostingClassifier({.n_estimators = 1}),
          GradientBoostingRegressor({.n_estimators = 2}),
          HistGradientBoostingClassifier({.max_iter = 2, .min_samples_leaf = 2}),
          HistGradientBoostingRegressor({.max_iter = 2, .min_samples_leaf = 2}),
          AdaBoostClassifier({.n_estimators = 2}),
          IsolationForest({.n_estimators = 2}),
          Pipeline({columns, LogisticRegression()})};
}

void make_samples(const fs::path& folder) {
  if (!create_directories(folder / "estimators")) throw Error("samples never change: name a new folder");
  const auto [blobs, y] = data::make_blobs(
      {.n_samples = 24, .n_features = 4, .cluster_std = 0.5, .center_low = 1, .center_high = 4});
  const Tensor x = evaluate([&] { return abs(blobs); });
  TensorMap expected{{"x", x}, {"y", y}};
  const auto record = [&](const std::string& sample, const TensorMap& results) {
    for (const auto& [name, tensor] : results) expected[fmt::format("{}/{}", sample, name)] = tensor;
  };

  const Graph graph = program();
  save_text(graph, folder / "graph.mlir");
  compile(graph, {.cpu = "x86-64-v3"}).save(folder / "cpu.weft");
  for (const std::string target : {"cuda", "opencl"})
    compile(graph, {.target = target}).save(folder / (target + ".weft"));
  record("program", use_program(compile(graph), x, y));

  const Graph sized = bounded();
  save_text(sized, folder / "bounded.mlir");
  compile(sized, {.cpu = "x86-64-v3"}).save(folder / "bounded.weft");
  record("bounded", use_bounded(compile(sized), x));

  const Training training(x, y);
  training.pass();
  training.checkpoint(folder / "checkpoint.safetensors").save();
  record("checkpoint", training.pass());

  for (ml::Step& step : estimators()) {
    ml::Estimator& estimator = step.estimator();
    estimator.traits().takes_vector ? estimator.fit(y) : estimator.fit(x, y);
    estimator.save(folder / "estimators" / (step.name() + ".safetensors"));
    record(step.name(), use_estimator(estimator, x, y));
  }
  save_safetensors(folder / "expected.safetensors", expected);
}

}  // namespace
}  // namespace weft::testing

int main(int argc, char** argv) try {
  if (argc != 2) throw weft::Error("usage: make-format-samples FOLDER");
  weft::testing::make_samples(argv[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
