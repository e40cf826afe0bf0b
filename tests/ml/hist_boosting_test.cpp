// Histogram boosting, against scikit-learn's results that make_hist_fixtures.py writes, and at its edges.

#include <numeric>

#include "ml/fixtures.h"
#include "support/temporary.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using namespace ml;
using Classifier = HistGradientBoostingClassifier;
using Regressor = HistGradientBoostingRegressor;
using Options = HistGradientBoostingOptions;

constexpr int64_t training_rows = 601;

const Tensor& fixture(const std::string& name) {
  static const TensorMap all = load_safetensors(WEFT_ML_FIXTURES "/hist_fixtures.safetensors");
  return all.at(name);
}

Tensor training(const std::string& name) { return fixture(name).rows(0, training_rows); }
Tensor unseen(const std::string& name) { return fixture(name).rows(training_rows, fixture(name).shape()[0]); }

/// A classifier for a fixture of labels, and else a regressor.
std::unique_ptr<HistGradientBoosting> model_for(const std::string& y, const Options& options) {
  if (fixture(y).dtype() == i64) return std::make_unique<Classifier>(options);
  return std::make_unique<Regressor>(options);
}

Options few(Options options) {
  options.max_iter = 8;
  options.max_leaf_nodes = 6;
  return options;
}

Options scored(Options options) {
  options.early_stopping = true;
  options.validation_fraction = std::nullopt;
  return few(options);
}

struct Case {
  std::string name;
  Options options;
  std::string x, y;
  bool is_weighted;

  void fit(Estimator& model, DType dtype = f64) const {
    model.fit(training(x).to(dtype), training(y), is_weighted ? training("weights") : Tensor());
  }
};

std::vector<Case> cases() {
  using enum BoostingLoss;
  return {
      {"defaults", {.max_iter = 5}, "x", "real", false},
      {"squared error", scored({.l2_regularization = 3, .max_bins = 20}), "x", "real", true},
      {"depth", {.max_iter = 5, .max_leaf_nodes = std::nullopt, .max_depth = 3}, "gaps", "real", false},
      {"absolute error", scored({.loss = absolute_error}), "x", "real", true},
      {"quantile", scored({.loss = quantile, .quantile = 0.7}), "x", "real", true},
      {"median", {.loss = absolute_error, .max_iter = 3, .max_leaf_nodes = 3}, "x", "real", false},
      {"poisson", scored({.loss = poisson}), "gaps", "count", true},
      {"gamma", scored({.loss = gamma}), "x", "positive", false},
      {"categories", few({.categorical_features = {3, -1}}), "gaps", "real", true},
      {"monotonic", few({.monotonic_cst = {1, -1, 1, 0, 0, 0}}), "x", "real", false},
      {"interactions", few({.interaction_cst = {{0, 1}, {2, 1}}}), "x", "real", false},
      {"stopping",
       {.learning_rate = 0.5,
        .max_leaf_nodes = 4,
        .early_stopping = true,
        .validation_fraction = std::nullopt,
        .n_iter_no_change = 2,
        .tol = 0.05},
       "x",
       "real",
       false},
      {"two classes", scored({}), "gaps", "two", true},
      {"three classes", scored({.categorical_features = {3, 5}}), "gaps", "three", true},
      {"balanced", few({.class_weight = ClassWeight::balanced}), "x", "three", true},
  };
}

/// Every number of the trees.
std::vector<double> contents(const TreeModel& model) {
  std::vector<double> all;
  for (const Tree& tree : model.estimators()) {
    all.insert(all.end(), tree.feature.begin(), tree.feature.end());
    all.insert(all.end(), tree.missing_go_to_left.begin(), tree.missing_go_to_left.end());
    for (const std::vector<double>& list : {tree.threshold, tree.value, tree.impurity})
      all.insert(all.end(), list.begin(), list.end());
    for (const std::vector<double>& list : tree.categories) all.insert(all.end(), list.begin(), list.end());
  }
  return all;
}

/// One tree that predicts the means of its leaves.
Options single(Options options = {}) {
  options.learning_rate = 1;
  options.max_iter = options.min_samples_leaf = 1;
  return options;
}

// scikit-learn rounds its gradients to f32.
constexpr double agreement = 1e-6;

TEST_CASE("without ties, it gives scikit-learn's results") {
  for (const Case& each : cases()) {
    INFO(each.name);
    const auto model = model_for(each.y, each.options);
    each.fit(*model);
    for (const Method method : model->traits().methods)
      check_close(model->call(method, unseen(each.x)),
                  fixture(each.name + "." + std::string(name_of(method))), agreement);
    check_close(Tensor::from(model->train_score()), fixture(each.name + ".train_score"), agreement);
  }
}

TEST_CASE("it works in f32, and a saved model keeps its trees and its options") {
  const TemporaryFolder folder;
  for (const Case& each : cases()) {
    INFO(each.name);
    const auto model = model_for(each.y, each.options);
    each.fit(*model, f32);
    model->save(folder / "model");
    const std::unique_ptr<Estimator> loaded = load(folder / "model");
    const auto& same = dynamic_cast<const HistGradientBoosting&>(*loaded);
    CHECK(contents(same) == contents(*model));
    CHECK(same.train_score() == model->train_score());
    if (each.name == "three classes" || each.name == "poisson") {
      const Method method = model->traits().methods.back();
      const Tensor found = loaded->call(method, unseen(each.x));
      CHECK(found.dtype() == f32);
      check_close(found, fixture(each.name + "." + std::string(name_of(method))), 1e-5);
    }
    each.fit(*loaded, f32);
    CHECK(contents(same) == contents(*model));
  }
}

TEST_CASE("a fit depends on its seed, and not on the threads") {
  // Enough rows to share out, and to sample for the bins; and features for several panels.
  for (const auto& [rows, width] : {std::pair{230'000, 3}, {5000, 70}}) {
    const Tensor x = generated(rows, width, f32, [](int64_t row, int64_t column, double noise) {
      return row % 11 == column ? NAN : column == 0 ? std::round(noise * 9) : noise;
    });
    const Tensor weights = generated(rows, 1, f64, [](int64_t, int64_t, double noise) { return noise + 1; });
    const Tensor y(i64, {rows});
    for (int64_t row = 0; row < rows; ++row) {
      const float* const features = x.data<float>() + row * width;
      y.set(row, (std::sin(features[0]) > features[1] ? 1 : 0) + (features[width - 1] > 0.3 ? 1 : 0));
    }
    const auto fit = [&](uint64_t seed, int threads) {
      Classifier model({.max_iter = 2,
                        .max_leaf_nodes = 8,
                        .max_features = 0.6,
                        .categorical_features = {0},
                        .early_stopping = true,
                        .random_state = seed});
      model.set_jit_options({.threads = threads});
      std::vector<double> all = contents(model.fit(x, y, weights.reshape({y.size()})));
      for (const auto& scores : {model.train_score(), model.validation_score()})
        all.insert(all.end(), scores.begin(), scores.end());
      return all;
    };
    const std::vector<double> alone = fit(1, 1);
    for (const int threads : {2, 5}) CHECK((fit(1, threads) == alone));
    CHECK((fit(2, 1) != alone));
  }
}

TEST_CASE("the trees put the training rows where the fit had them") {
  // The score comes from the bins, and the predictions from the values.
  Regressor model({.max_iter = 10,
                   .min_samples_leaf = 3,
                   .categorical_features = {3, 5},
                   .early_stopping = true,
                   .validation_fraction = std::nullopt});
  const Tensor x = training("gaps"), y = training("real");
  const Tensor predictions = model.fit(x, y).predict(x), leaves = model.leaves(x);
  CHECK(mean_squared_error(y, predictions) ==
        doctest::Approx(-2 * model.train_score().back()).epsilon(1e-12));
  for (int64_t number = 0; number < model.n_iter(); ++number) {
    const Tree& tree = model.estimators()[number];
    std::vector<int32_t> counts(tree.node_count());
    for (int64_t row = 0; row < training_rows; ++row)
      ++counts[leaves.data<int64_t>()[row * model.n_iter() + number]];
    for (int64_t node = 0; node < tree.node_count(); ++node)
      CHECK(counts[node] == (tree.is_leaf(node) ? tree.n_node_samples[node] : 0));
  }
}

TEST_CASE("missing values") {
  Regressor model(single());
  // A NaN that fit never saw takes the larger side, and a value at the threshold goes left.
  model.fit(matrix(1, {1, 2, 4}), Tensor::from<double>({10, 10, 20}));
  check_close(model.predict(matrix(1, {3, 3.000001, NAN})), {10, 20, 10});
  model.fit(matrix(1, {1, 2, 4}), Tensor::from<double>({10, 20, 20}));
  check_close(model.predict(matrix(1, {1, NAN})), {10, 20});
  // Only its gaps tell anything of a constant column, and nothing does of a column of gaps.
  model.fit(matrix(2, {NAN, 5, NAN, 5, NAN, NAN}), Tensor::from<double>({1, 1, 7}));
  check_close(model.predict(matrix(2, {0, 5, 0, 3e38, 0, NAN})), {1, 1, 7});
}

TEST_CASE("bins") {
  const auto fits_exactly = [](const std::vector<double>& values, const auto& target) {
    std::vector<double> y(values.size());
    std::ranges::transform(values, y.begin(), target);
    Regressor model(single({.max_leaf_nodes = std::nullopt}));
    check_close(model.fit(matrix(1, values), Tensor::from(y)).predict(matrix(1, values)), y);
  };
  // All 255 bins, and that of missing values.
  std::vector<double> values(256, NAN);
  std::iota(values.begin() + 1, values.end(), -100);
  fits_exactly(values, [](double x) { return std::isnan(x) ? 500 : x; });
  // The ends of f32, and neighbours in it.
  fits_exactly({-3.4e38, -1e-45, 0, 1e-45, 1, 1 + 0x1p-23, 1 + 0x1p-22, 3.4e38},
               [](double x) { return std::sin(x * 1e45); });
  // Every quantile is the greatest value.
  values.assign(90'000, 1000);
  std::iota(values.begin(), values.begin() + 300, 0);
  fits_exactly(values, [](double x) { return x < 1000 ? 1 : 0; });
}

TEST_CASE("texts are categories, and an unseen one counts as missing") {
  const auto table = [](const std::vector<std::string>& texts) {
    const Table column = Table::of_texts("plan", texts);
    return Table(column.values.to(f64).reshape({column.rows(), 1}), column.columns);
  };
  std::vector<std::string> plans;
  std::vector<double> y;
  for (const auto& [plan, target, count] :
       {std::tuple{"a", 1, 30}, {"b", 5, 12}, {"c", 1, 30}, {"d", 5, 12}}) {
    plans.insert(plans.end(), count, plan);
    y.insert(y.end(), count, target);
  }
  Regressor model(single({.max_leaf_nodes = 2}));
  const Table x = table(plans);
  check_close(model.fit(x, Tensor::from(y)).predict(table({"d", "c", "new", "b"})), {5, 1, 1, 5});
  // Where fit had gaps, it goes with them.
  for (int64_t row = 30; row < 42; ++row) x.values.set(row, NAN);
  check_close(model.fit(x, Tensor::from(y)).predict(table({"d", "c", "new", "b"})), {5, 1, 5, 5});

  // Numbers may stand for categories too, and be named.
  const Tensor codes = generated(90, 1, f64, [](int64_t row, int64_t, double) { return row % 3 - 2; });
  const Tensor middle =
      generated(90, 1, f64, [](int64_t row, int64_t, double) { return row % 3 == 1 ? 1 : 0; });
  Regressor named(single({.max_leaf_nodes = 2, .categorical_features = {"code"}}));
  check_close(named.fit(Table(codes, {{"code"}}), middle).predict(matrix(1, {-2, -1, 0, -1.5, 7})),
              {0, 1, 0, 0, 0});
}

TEST_CASE("rows of weight 0 take no part, and the scale of the weights and targets does not matter") {
  const Tensor x = fixture("gaps"), y = fixture("real").clone(), weights = fixture("weights").clone();
  for (int64_t row = training_rows; row < y.size(); ++row) {
    weights.set(row, 0);
    y.set(row, 1e300);
  }
  const Options options = few({.categorical_features = {3, 5}, .early_stopping = true});
  CHECK(contents(Regressor(options).fit(x, y, weights)) ==
        contents(Regressor(options).fit(training("gaps"), training("real"), training("weights"))));

  const auto fit = [](double y_factor, double weight_factor) {
    const Tensor targets = training("real").clone(), shares = training("weights").clone();
    for (double& each : targets.span<double>()) each *= y_factor;
    for (double& each : shares.span<double>()) each *= weight_factor;
    return Regressor(few({})).fit(training("x"), targets, shares).leaves(unseen("x")).to_vector<int64_t>();
  };
  for (const double factor : {0x1p-300, 0x1p300}) {
    CHECK(fit(factor, 1) == fit(1, 1));
    CHECK(fit(1, factor) == fit(1, 1));
  }
}

TEST_CASE("constant columns, constant targets and tiny data give the best constant") {
  const Tensor constant = Tensor::full({f64, {4, 2}}, 3);
  Classifier model({.min_samples_leaf = 1});
  check_close(model.fit(constant, Tensor::from({0, 1, 1, 1})).predict_proba(constant.rows(0, 1)),
              {0.25, 0.75});
  CHECK(model.feature_importances().to_vector<double>() == std::vector<double>{0, 0});
  // A class without weight is never predicted.
  model.fit(matrix(1, {1, 2, 3}), Tensor::from({4, 5, 6}), Tensor::from({1, 0, 1}));
  CHECK(model.predict(matrix(1, {1, 1.9, 2.1})).to_vector<int>() == std::vector{4, 4, 6});

  CHECK(Regressor().fit(matrix(1, {1}), Tensor::from({2.5})).predict(matrix(1, {5})).item<double>() == 2.5);
  Regressor flat;
  flat.fit(training("x"), Tensor::full({f64, {training_rows}}, 0.1));
  CHECK(std::ranges::all_of(flat.estimators(), [](const Tree& tree) { return tree.n_leaves() == 1; }));
}

TEST_CASE("importances are shares of the gain") {
  // The sums of squares that the two features explain are 16 and 4.
  Regressor model({.learning_rate = 1, .max_iter = 2, .max_leaf_nodes = 2, .min_samples_leaf = 1});
  model.fit(matrix(2, {0, 0, 0, 1, 1, 0, 1, 1}), Tensor::from<double>({0, 2, 4, 6}));
  check_close(model.feature_importances(), {0.8, 0.2});
}

TEST_CASE("it stops when the held-out loss does, by default on many rows") {
  Classifier model({.learning_rate = 0.5, .max_iter = 500, .early_stopping = true, .n_iter_no_change = 4});
  model.fit(training("x"), training("three"));
  CHECK(model.n_iter() < 50);
  CHECK(model.n_trees_per_iteration() == 3);
  const std::vector<double>& scores = model.validation_score();
  REQUIRE(std::ssize(scores) == model.n_iter() + 1);
  CHECK(std::ranges::max_element(scores) - scores.begin() == model.n_iter() - 4);
  CHECK(model.estimators()[0].n_node_samples[0] == doctest::Approx(0.9 * training_rows).epsilon(0.005));

  const Tensor x = generated(10'001, 1, f64, [](int64_t, int64_t, double noise) { return noise; });
  CHECK(Regressor({.max_iter = 2}).fit(x, x).validation_score().size() == 3);
  CHECK(Regressor({.max_iter = 2}).fit(x.rows(0, 10'000), x.rows(0, 10'000)).train_score().empty());
}

TEST_CASE("a monotonic constraint holds for every loss") {
  constexpr int64_t steps = 50;
  const Tensor x = training("x");
  const Tensor grid = generated(20 * steps, 6, f64, [&](int64_t row, int64_t column, double) {
    return column == 0 ? row % steps / 8.0 - 3 : x.get(row / steps * 6 + column).as<double>();
  });
  using enum BoostingLoss;
  for (const BoostingLoss loss : {squared_error, absolute_error, gamma}) {
    Regressor model(
        {.loss = loss, .max_iter = 20, .min_samples_leaf = 5, .monotonic_cst = {-1, 0, 0, 0, 0, 0}});
    const std::vector<double> found = model.fit(x, training("positive")).predict(grid).to_vector<double>();
    for (auto line = found.begin(); line != found.end(); line += steps)
      CHECK(std::is_sorted(line, line + steps, std::greater<>()));
    CHECK(model.feature_importances().get(0).as<double>() > 0);
  }
}

TEST_CASE("it works in a pipeline, in cross-validation and as an artifact") {
  const auto [x, y] = test::dataset("wine");
  Pipeline model({StandardScaler(), Classifier({.max_iter = 30})});
  for (const double score : cross_val_score(model, x, y, {.cv = 3})) CHECK(score > 0.85);

  Classifier mixed(few({.categorical_features = {3, 5}}));
  const Tensor rows = unseen("gaps");
  mixed.fit(training("gaps"), training("three"));
  const TemporaryFolder folder;
  compile(mixed.graph({.rows = {1, 16}})).save(folder / "model.weft");
  const std::vector<Tensor> outputs = Context(Executable::load(folder / "model.weft")).run({rows});
  check_close(outputs[0], mixed.predict(rows), 0);
  check_close(outputs[1], mixed.predict_proba(rows), 1e-12);
}

TEST_CASE("mistakes are named") {
  using enum BoostingLoss;
  const std::vector<std::tuple<Options, std::string, const char*>> mistakes{
      {{.loss = exponential}, "two", "HistGradientBoostingClassifier: the loss must be log_loss"},
      {{.loss = huber}, "real", "the loss must be squared_error"},
      {{.loss = poisson}, "real", "must not be negative"},
      {{.loss = gamma}, "count", "y has 0, but for the loss gamma"},
      {{.loss = quantile}, "real", "must be set together"},
      {{.quantile = 0.5}, "real", "must be set together"},
      {{.loss = quantile, .quantile = 1}, "real", "quantile is 1"},
      {{.learning_rate = 0}, "real", "learning_rate is 0"},
      {{.learning_rate = 1e30}, "real", "the loss overflowed"},
      {{.learning_rate = 1e300, .max_iter = 1}, "real", "the loss overflowed"},
      {{.max_iter = 0}, "real", "max_iter is 0"},
      {{.max_leaf_nodes = 1}, "real", "max_leaf_nodes is 1"},
      {{.max_depth = 0}, "real", "max_depth is 0"},
      {{.min_samples_leaf = 0}, "real", "min_samples_leaf is 0"},
      {{.l2_regularization = NAN}, "real", "l2_regularization is nan"},
      {{.max_features = 2}, "real", "max_features is 2"},
      {{.max_bins = 256}, "real", "max_bins is 256"},
      {{.categorical_features = {6}}, "real", "x has no column 6"},
      {{.categorical_features = {2, 1}}, "real", "the categorical column 1 has -"},
      {{.max_bins = 5, .categorical_features = {3}}, "real", "column 3 has more than 5 categories"},
      {{.monotonic_cst = {1}}, "real", "monotonic_cst has 1 elements, but x has 6"},
      {{.monotonic_cst = {2, 0, 0, 0, 0, 0}}, "real", "monotonic_cst is 2"},
      {{.monotonic_cst = {1, 0, 0, 0, 0, 0}}, "three", "takes 2 classes"},
      {{.categorical_features = {3}, .monotonic_cst = {0, 0, 0, 1, 0, 0}}, "real", "which is categorical"},
      {{.interaction_cst = {{0, 6}}}, "real", "names the feature 6"},
      {{.validation_fraction = 1}, "real", "validation_fraction is 1"},
      {{.n_iter_no_change = 0}, "real", "n_iter_no_change is 0"},
      {{.tol = -1}, "real", "tol is -1"},
      {{.class_weight = ClassWeight::balanced}, "real", "takes no class_weight"}};
  for (const auto& [options, y, message] : mistakes) {
    const auto model = model_for(y, options);
    CHECK_THROWS_WITH_AS(model->fit(training("x"), training(y)), doctest::Contains(message), Error);
    CHECK(!model->is_fitted());
  }
  const Tensor x = matrix(1, {1, 2}), labels = Tensor::from({0, 1});
  CHECK_THROWS_WITH(Classifier().fit(matrix(1, {1, INFINITY}), labels), doctest::Contains("an infinity"));
  CHECK_THROWS_WITH(Classifier().fit(x, labels).predict(matrix(1, {-INFINITY})),
                    doctest::Contains("an infinity"));
  CHECK_THROWS_WITH(Classifier({.categorical_features = {0}}).fit(matrix(1, {1, 16777217}), labels),
                    doctest::Contains("must be an integer between"));
  CHECK_THROWS_WITH(Classifier({.early_stopping = true}).fit(x, labels), doctest::Contains("too few rows"));
  CHECK_THROWS_WITH(Classifier().fit(x, Tensor::from({1, 1})), doctest::Contains("at least 2 classes"));
  CHECK_THROWS_WITH(Classifier().fit(x, labels, Tensor::from({1e308, 1e308})),
                    doctest::Contains("weights overflowed"));
  CHECK_THROWS_WITH(Regressor({.loss = poisson}).fit(x, labels, Tensor::from({1, 0})),
                    doctest::Contains("must not be 0"));
  CHECK_THROWS_WITH(GradientBoostingRegressor({.loss = poisson}).fit(x, labels),
                    doctest::Contains("the loss must be"));
}

TEST_CASE("damaged categories are refused when they are loaded") {
  Regressor model(few({.categorical_features = {3, 5}}));
  model.fit(training("x"), training("real"));
  TensorMap tensors;
  Archive writer(tensors, /*is_loading=*/false), reader(tensors, /*is_loading=*/true);
  model.archive(writer);
  Tensor& counts = tensors.at("trees.0.category_counts");
  counts = Tensor::full(counts.type(), 7);
  CHECK_THROWS_WITH(Regressor().archive(reader), doctest::Contains("categories are damaged"));
}

}  // namespace
}  // namespace weft::testing
