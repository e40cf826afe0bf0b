// The models of trees against scikit-learn's results, which make_tree_fixtures.py writes.

#include <doctest/doctest.h>

#include <cmath>

#include "ml/datasets.h"
#include "support/temporary.h"
#include "weft/ml/boosting.h"
#include "weft/ml/forest.h"

using namespace weft;
using namespace weft::ml;

namespace {

using Owned = std::shared_ptr<TreeModel>;
using Classifier = DecisionTreeClassifier;
using Regressor = DecisionTreeRegressor;
using Booster = GradientBoostingClassifier;
using Boosted = GradientBoostingRegressor;

constexpr int64_t training_rows = 400;

template <class T>
Owned own(const T& model) {
  return std::make_shared<T>(model);
}

const Tensor& fixture(const std::string& name) {
  static const TensorMap all = load_safetensors(WEFT_ML_FIXTURES "/tree_fixtures.safetensors");
  return all.at(name);
}

Tensor training(const std::string& name) { return fixture(name).rows(0, training_rows); }
Tensor unseen(const std::string& name) { return fixture(name).rows(training_rows, fixture(name).shape()[0]); }

double distance(const Tensor& found, const Tensor& expected) {
  REQUIRE(to_string(found.shape()) == to_string(expected.shape()));
  double largest = 0;
  for (int64_t i = 0; i < found.size(); ++i) {
    const double each = std::abs(found.get(i).as<double>() - expected.get(i).as<double>());
    largest = std::isnan(each) ? INFINITY : std::max(largest, each);
  }
  return largest;
}

struct Exact {
  std::string name;
  Owned model;
  std::string x, y;
  bool is_weighted;

  void fit(DType dtype = f64) const {
    model->fit(training(x).to(dtype), training(y), is_weighted ? training("weights") : Tensor());
  }
};

GradientBoostingOptions stages(BoostingLoss loss, int64_t depth = 3, double alpha = 0.9, double rate = 0.1) {
  return {.loss = loss,
          .learning_rate = rate,
          .n_estimators = 8,
          .min_samples_leaf = 15,
          .max_depth = depth,
          .alpha = alpha};
}

ForestOptions whole(std::optional<int64_t> depth) {
  return {
      .n_estimators = 2, .max_depth = depth, .min_samples_leaf = 25, .max_features = 1.0, .bootstrap = false};
}

std::vector<Exact> exact_cases() {
  using enum BoostingLoss;
  return {
      {"gini", own(Classifier({.max_depth = 3, .min_samples_leaf = 12})), "x", "three", false},
      {"gini, two classes", own(Classifier({.max_depth = 3, .min_samples_leaf = 0.05})), "x", "two", true},
      {"entropy", own(Classifier({.criterion = Criterion::entropy, .max_depth = 3, .min_samples_leaf = 12})),
       "x", "three", true},
      {"class weights", own(Classifier({.max_depth = 2, .class_weight = {{-1, 3}, {4, 0.5}}})), "x", "three",
       false},
      {"balanced", own(Classifier({.max_depth = 2, .class_weight = ClassWeight::balanced})), "x", "three",
       true},
      {"missing, classes", own(Classifier({.max_depth = 3, .min_samples_leaf = 12})), "gaps", "three", true},
      {"squared error", own(Regressor({.min_samples_leaf = 10})), "x", "real", false},
      {"best first", own(Regressor({.max_leaf_nodes = 9})), "x", "real", true},
      {"least split", own(Regressor({.min_samples_split = 0.2})), "x", "real", false},
      {"least weight", own(Regressor({.min_weight_fraction_leaf = 0.06})), "x", "real", true},
      {"least decrease", own(Regressor({.min_impurity_decrease = 0.05})), "x", "real", true},
      {"pruned", own(Regressor({.ccp_alpha = 0.05})), "x", "real", true},
      {"two outputs", own(Regressor({.min_samples_leaf = 15})), "x", "pair", true},
      {"missing", own(Regressor({.min_samples_leaf = 10})), "gaps", "real", false},
      {"absolute error", own(Regressor({.criterion = Criterion::absolute_error, .max_depth = 2})), "x",
       "real", false},
      {"absolute error, weighted",
       own(Regressor({.criterion = Criterion::absolute_error, .max_depth = 3, .min_samples_leaf = 12})),
       "gaps", "pair", true},
      {"poisson", own(Regressor({.criterion = Criterion::poisson, .min_samples_leaf = 20})), "x", "count",
       true},
      {"forest", own(RandomForestClassifier(whole(3))), "gaps", "three", true},
      {"forest, regression", own(RandomForestRegressor(whole({}))), "x", "pair", false},
      {"log loss", own(Booster(stages(log_loss))), "x", "two", true},
      {"log loss, three classes", own(Booster(stages(log_loss, 2))), "x", "three", true},
      {"exponential", own(Booster(stages(exponential, 2))), "x", "two", false},
      {"boosted squares", own(Boosted(stages(squared_error, 3, 0.9, 0.3))), "x", "real", false},
      {"boosted absolute", own(Boosted(stages(absolute_error, 2))), "x", "real", true},
      {"huber", own(Boosted(stages(huber, 3, 0.8))), "x", "real", false},
      {"quantile", own(Boosted(stages(quantile, 2, 0.7))), "x", "real", true},
      {"adaboost", own(AdaBoostClassifier({.n_estimators = 12})), "x", "two", false},
      {"adaboost, three classes",
       own(AdaBoostClassifier({.estimator = {.max_depth = 2}, .n_estimators = 6, .learning_rate = 0.5})), "x",
       "three", true},
  };
}

/// The randomised estimators of the fixtures; null where there is no regressor.
std::map<std::string, Owned> randomised(bool regresses, uint64_t seed) {
  const DecisionTreeOptions tree{.random_state = seed};
  const ForestOptions forest{.n_estimators = 20, .random_state = seed};
  const GradientBoostingOptions sampled{
      .n_estimators = 20, .subsample = 0.7, .random_state = seed, .max_features = Portion::sqrt};
  if (regresses)
    return {{"tree", own(Regressor(tree))},
            {"forest", own(RandomForestRegressor(forest))},
            {"extra trees", own(ExtraTreesRegressor(forest))},
            {"boosting", own(Boosted(sampled))}};
  return {
      {"tree", own(Classifier(tree))},
      {"forest", own(RandomForestClassifier(forest))},
      {"extra trees", own(ExtraTreesClassifier(forest))},
      {"boosting", own(Booster(sampled))},
      {"adaboost", own(AdaBoostClassifier({{.max_depth = 2, .max_features = Portion::sqrt}, 20, 1, seed}))}};
}

/// Every third row, or the others.
Table part(const Tensor& rows, bool is_third) {
  std::vector<int64_t> positions;
  for (int64_t row = 0; row < rows.shape()[0]; ++row)
    if ((row % 3 == 0) == is_third) positions.push_back(row);
  return Table(rows).take(positions);
}

Tensor column(const std::vector<double>& values) { return Tensor::from(values, {std::ssize(values), 1}); }

}  // namespace

TEST_CASE("without ties, trees give scikit-learn's results") {
  for (const Exact& each : exact_cases()) {
    INFO(each.name);
    each.fit();
    for (const Method method : each.model->traits().methods)
      CHECK_MESSAGE(distance(each.model->call(method, unseen(each.x)),
                             fixture(each.name + "." + std::string(name_of(method)))) < 1e-9,
                    name_of(method));
    CHECK(distance(each.model->feature_importances(), fixture(each.name + ".feature_importances")) < 1e-9);
    if (const auto* booster = dynamic_cast<const GradientBoosting*>(each.model.get()))
      CHECK(distance(Tensor::from(booster->train_score()), fixture(each.name + ".train_score")) < 1e-9);
  }
}

TEST_CASE("each kind works in f32, and is the same after it is saved") {
  const testing::TemporaryFolder folder;
  std::map<std::string_view, Exact> kinds;
  for (const Exact& each : exact_cases()) kinds.insert_or_assign(each.model->name(), each);
  for (const auto& [kind, each] : kinds) {
    INFO(kind);
    each.fit(f32);
    const Method method = each.model->traits().methods.back();
    const Tensor found = each.model->call(method, unseen(each.x));
    CHECK(found.dtype() == f32);
    CHECK(distance(found, fixture(each.name + "." + std::string(name_of(method)))) < 1e-5);
    each.model->save(folder / "model");
    const std::shared_ptr<Estimator> loaded = load(folder / "model");
    CHECK(distance(loaded->call(method, unseen(each.x)), found) == 0);
    // So are its options.
    loaded->fit(training(each.x).to(f32), training(each.y),
                each.is_weighted ? training("weights") : Tensor());
    CHECK(distance(dynamic_cast<TreeModel&>(*loaded).feature_importances(),
                   each.model->feature_importances()) == 0);
  }
}

TEST_CASE("the median score of five seeds is within scikit-learn's spread") {
  for (const std::string name : {"iris", "wine", "digits", "breast_cancer", "diabetes"}) {
    const auto [x, y] = test::dataset(name);
    const bool regresses = name == "diabetes";
    std::map<std::string, std::vector<double>> scores;
    for (uint64_t seed = 0; seed < 5; ++seed) {
      for (const auto& [kind, model] : randomised(regresses, seed))
        scores[kind].push_back(
            model->fit(part(x, false), part(y, false)).score(part(x, true), part(y, true)));
      const ForestOptions bagged{.n_estimators = 30, .oob_score = true, .random_state = seed};
      scores["out of bag"].push_back(regresses ? RandomForestRegressor(bagged).fit(x, y).oob_score()
                                               : RandomForestClassifier(bagged).fit(x, y).oob_score());
      const Tensor usual = IsolationForest({.n_estimators = 20, .random_state = seed})
                               .fit(part(x, false))
                               .score_samples(part(x, true));
      double& mean = scores["isolation"].emplace_back();
      for (const double each : usual.span<double>()) mean += each / usual.size();
    }
    for (auto& [kind, all] : scores) {
      const std::string key = std::string(kind).append(".").append(name);
      INFO(key);
      std::ranges::sort(all);
      CHECK(all[2] >= fixture(key).span<double>()[0]);
      CHECK(all[2] <= fixture(key).span<double>()[1]);
    }
  }
}

TEST_CASE("a fit depends on its seed, and not on the threads") {
  const auto [x, y] = test::dataset("digits");
  const auto fit = [&, &x = x, &y = y](uint64_t seed, int threads) {
    std::map<std::string, std::vector<double>> thresholds;
    std::map<std::string, Owned> models = randomised(false, seed);
    models["isolation"] = own(IsolationForest({.random_state = seed}));
    for (const auto& [kind, model] : models) {
      model->set_jit_options({.threads = threads});
      model->fit(x, y);
      for (const Tree& tree : model->estimators())
        std::ranges::copy(tree.threshold, std::back_inserter(thresholds[kind]));
    }
    return thresholds;
  };
  const auto alone = fit(1, 1);
  CHECK((fit(1, 3) == alone));
  for (const auto& [kind, thresholds] : fit(2, 1)) CHECK_MESSAGE((thresholds != alone.at(kind)), kind);
}

TEST_CASE("a full tree separates its rows, however many values a feature has") {
  // Codes of one, two and four bytes; the label of a gap is its own.
  for (const int64_t levels : {200, 3000, 70000}) {
    std::vector<double> values(std::max<int64_t>(levels, 5000));
    std::vector<int64_t> labels(values.size());
    for (int64_t row = 0; row < std::ssize(values); ++row) {
      const int64_t level = row * 7919 % levels;
      values[row] = level == 5 ? NAN : level / 4.0 - levels / 8.0;
      labels[row] = level == 5 ? 9 : level * 7 / levels;
    }
    Classifier model;
    CHECK(model.fit(column(values), Tensor::from(labels)).score(column(values), Tensor::from(labels)) == 1);
    CHECK(model.tree().n_leaves() <= 9);
  }
}

TEST_CASE("thresholds, ties and gaps") {
  Regressor model;
  model.fit(column({1, 2, 4}), Tensor::from<double>({10, 10, 20}));
  CHECK(model.tree().threshold[0] == 3);
  CHECK(model.tree().depth() == 1);
  // The fourth rounds to the threshold in f32, and a gap that fit never saw takes the larger side.
  const Tensor rows = column({3, 3.000001, NAN, 3 + 1e-9});
  CHECK(model.predict(rows).to_vector<double>() == std::vector<double>{10, 20, 10, 10});
  CHECK(model.leaves(rows).to_vector<int64_t>() == std::vector<int64_t>{1, 2, 1, 1});

  model.fit(column({1, 2, 3, 4}), Tensor::from<double>({1e12, 1e12, 1e12 + 1, 1e12 + 1}));
  CHECK(model.tree().threshold == std::vector<double>{2.5, 0, 0});

  // No single split of an exclusive or gains anything.
  const Tensor corners = Tensor::from<double>({0, 0, 0, 1, 1, 0, 1, 1}, {4, 2}),
               parity = Tensor::from({0, 1, 1, 0});
  CHECK(Classifier().fit(corners, parity).score(corners, parity) == 1);
}

TEST_CASE("one class, constant columns and a single row give a leaf") {
  const Tensor constant = Tensor::full({f64, {4, 2}}, 3), mixed = Tensor::from({0, 1, 1, 1});
  for (const Owned& model : {own(Classifier()), own(ExtraTreesClassifier({.n_estimators = 3}))}) {
    CHECK(model->fit(constant, mixed).predict_proba(constant.rows(0, 1)).to_vector<double>() ==
          std::vector{0.25, 0.75});
    CHECK(model->feature_importances().to_vector<double>() == std::vector<double>{0, 0});
  }
  for (const Owned& model : {own(RandomForestClassifier()), own(AdaBoostClassifier())})
    CHECK(model->fit(column({1, 2}), Tensor::from({7, 7})).predict(column({5})).item<int>() == 7);
  CHECK(Boosted().fit(column({1}), Tensor::from({2.5})).predict(column({5})).item<double>() == 2.5);
  CHECK(IsolationForest().fit(column({1})).score_samples(column({5})).item<double>() == -0.5);
}

TEST_CASE("an isolation forest finds the outliers") {
  const Tensor x = training("x").clone();
  for (int64_t i = 0; i < 5; ++i) x.set(i, 25);
  IsolationForest model({.contamination = 0.05, .max_features = 3});
  const std::vector<int64_t> labels = model.fit_predict(x).to_vector<int64_t>();
  CHECK(labels[0] == -1);
  CHECK(std::ranges::count(labels, -1) == training_rows / 20);
  CHECK(model.max_samples() == 256);
  CHECK(model.estimators()[0].depth() == 8);

  const testing::TemporaryFolder folder;
  model.save(folder / "model");
  CHECK(distance(load(folder / "model")->decision_function(x), model.decision_function(x)) == 0);
  CHECK(IsolationForest({.max_samples = 999, .bootstrap = true}).fit(x).warnings().size() == 1);
}

TEST_CASE("a bootstrap draws rows by their weights") {
  const Tensor x = column({1, 2, 3, 4}), y = Tensor::from({0, 0, 0, 1});
  const auto share_of_last = [&](const ForestOptions& options, const Tensor& weights) {
    RandomForestClassifier model(options);
    return model.fit(x, y, weights).estimators()[0].value[1];
  };
  const ForestOptions many{.n_estimators = 1, .max_samples = 10000};
  CHECK(share_of_last(many, Tensor::from({1, 1, 0, 6})) == doctest::Approx(0.75).epsilon(0.02));
  CHECK(share_of_last(many, Tensor::from({1, 1, 1, 0})) == 0);
  CHECK(share_of_last({.n_estimators = 1, .class_weight = ClassWeight::balanced_subsample, .max_samples = 99},
                      {}) == doctest::Approx(0.5));
}

TEST_CASE("boosting stops when the held-out loss does") {
  Booster model({.learning_rate = 0.5, .n_estimators = 500, .subsample = 0.8, .n_iter_no_change = 4});
  model.fit(training("x"), training("two"));
  CHECK(model.n_estimators() > 4);
  CHECK(model.n_estimators() < 100);
  CHECK(std::ssize(model.oob_scores()) == model.n_estimators());
  CHECK(model.estimators()[0].n_node_samples[0] == 287);  // of the 359 that are not held out
}

TEST_CASE("mistakes are named") {
  const std::vector<std::tuple<Owned, std::string, std::string, const char*>> mistakes{
      {own(Classifier({.max_depth = 0})), "x", "two",
       "DecisionTreeClassifier: max_depth is 0, but must be at least 1"},
      {own(Classifier({.min_samples_split = 1})), "x", "two",
       "min_samples_split is 1, but must be at least 2"},
      {own(Classifier({.max_features = 1.5})), "x", "two", "max_features is 1.5"},
      {own(Classifier({.criterion = Criterion::poisson})), "x", "two", "must be gini or entropy"},
      {own(Classifier({.class_weight = {{5, 2}}})), "x", "two", "the label 5"},
      {own(Regressor({.criterion = Criterion::poisson})), "x", "real", "must not be negative"},
      {own(Regressor({.class_weight = ClassWeight::balanced})), "x", "real", "takes no class_weight"},
      {own(RandomForestRegressor({.n_estimators = 0})), "x", "real", "n_estimators is 0"},
      {own(ExtraTreesRegressor({.oob_score = true})), "x", "real", "need bootstrap"},
      {own(Booster({.loss = BoostingLoss::exponential})), "x", "three", "takes 2 classes, but y has 3"},
      {own(Booster({.loss = BoostingLoss::huber})), "x", "two", "must be log_loss or exponential"},
      {own(Boosted({.subsample = 0})), "x", "real", "subsample is 0"},
      {own(Boosted({.learning_rate = 1e30})), "x", "real", "the loss overflowed"},
      {own(Boosted()), "gaps", "real", "x has a NaN"},
      {own(AdaBoostClassifier()), "gaps", "two", "x has a NaN"},
      {own(IsolationForest({.contamination = 0.6})), "x", "real", "contamination is 0.6"}};
  for (const auto& [model, x, y, message] : mistakes) {
    CHECK_THROWS_WITH_AS(model->fit(training(x), training(y)), doctest::Contains(message), Error);
    CHECK_THROWS_WITH(model->feature_importances(), doctest::Contains("not fitted"));
  }
  const Tensor two = Tensor::from({0, 1});
  CHECK_THROWS_WITH(Classifier().fit(column({1, 1e300}), two),
                    doctest::Contains("row 1, column 0, which is too large"));
  CHECK_THROWS_WITH(AdaBoostClassifier().fit(column({1, 1}), two),
                    doctest::Contains("no better than chance"));
  CHECK_THROWS_WITH(Booster().fit(column({1, 2}), Tensor::from({1, 1})),
                    doctest::Contains("at least 2 classes"));
  CHECK_THROWS_WITH(RandomForestClassifier().fit(column({1, 2}), two).oob_score(),
                    doctest::Contains("without the option"));
}

TEST_CASE("a damaged tree is refused when it is loaded") {
  const testing::TemporaryFolder folder;
  Classifier().fit(column({1, 2}), Tensor::from({0, 1})).save(folder / "model");
  for (const std::string field : {"children_left", "feature"}) {
    TensorMap tensors;
    for (const auto& [name, tensor] : load_safetensors(folder / "model"))
      tensors[name] = name.ends_with("." + field) ? Tensor::full(tensor.type(), 7) : tensor;
    Archive reader(tensors, /*is_loading=*/true);  // past the checksum
    CHECK_THROWS_WITH(Classifier().archive(reader), doctest::Contains("its trees are damaged"));
  }
}
