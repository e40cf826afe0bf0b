// What holds for every estimator, and what becomes of awkward input.

#include <thread>

#include "ml/fixtures.h"
#include "support/temporary.h"
#include "weft/data/csv.h"
#include "weft/nn.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using namespace ml;

std::vector<Step> all_estimators() {
  return {LinearRegression(),
          Ridge(),
          Lasso(),
          ElasticNet(),
          BayesianRidge(),
          LogisticRegression(),
          LinearSVC(),
          LinearDiscriminantAnalysis(),
          QuadraticDiscriminantAnalysis({.reg_param = 0.1}),
          KNeighborsClassifier(),
          KNeighborsRegressor(),
          GaussianNB(),
          MultinomialNB(),
          BernoulliNB(),
          KMeans(),
          DBSCAN(),
          AgglomerativeClustering(),
          MeanShift(),
          GaussianMixture(),
          PCA(),
          KernelPCA({.n_components = 2}),
          FastICA({.n_components = 2}),
          TSNE({.max_iter = 250}),
          StandardScaler(),
          MinMaxScaler(),
          OneHotEncoder(),
          PolynomialFeatures(),
          SimpleImputer()};
}

bool is_finite(const Tensor& tensor) {
  return std::ranges::all_of(tensor.to_vector<double>(),
                             [](double element) { return std::isfinite(element); });
}

TEST_CASE("every estimator takes constant and collinear columns, and refuses bad input by name") {
  const auto [iris, y] = data_named("iris");
  const Tensor x = generated(150, 6, f32, [&](int64_t i, int64_t j, double) {
    return j == 5 ? 0.1 : iris.get(4 * i + j % 4).as<double>();
  });
  const Tensor gap = x.clone(), overflow = x.clone();
  gap.set(6 * 3 + 2, NAN);
  overflow.set(1, INFINITY);
  for (Step& step : all_estimators()) {
    Estimator& model = step.estimator();
    const std::string name(model.name());
    INFO(name);
    const Traits traits = model.traits();
    for (const Method method : traits.methods)
      check_error(name + ": it is not fitted", [&] { model.call(method, x); });
    check_error(name + ": it is not fitted", [&] { model.save("unused"); });
    model.fit(x, y);
    CHECK(!model.clone()->is_fitted());

    check_error(name + ": x has an infinity", [&] { model.fit(overflow, y); });
    check_error(name + ": x needs at least", [&] { model.fit(x.rows(0, 0), y.rows(0, 0)); });
    check_error(name + ": x must be a matrix", [&] { model.fit(y, y); });
    if (!traits.allows_nan)
      check_error(name + ": x has a NaN in row 3, column 2", [&] { model.fit(gap, y); });
    if (traits.task != Task::unsupervised) {
      check_error("x has 150 rows, but y has 9", [&] { model.fit(x, y.rows(0, 9)); });
      check_error("fit needs y", [&] { model.fit(x); });
    }
    REQUIRE(model.is_fitted());
    if (traits.methods.empty()) continue;
    const Method method =
        traits.methods[traits.methods.size() > 1 && traits.methods[1] == Method::predict_proba];
    CHECK(is_finite(model.call(method, x)));
    check_error("expected a matrix with 6 features in each row, found f64[150,4]",
                [&] { model.call(method, iris); });
    if (!traits.allows_nan)
      check_error(name + ": x has a NaN in row 3, column 2", [&] { model.call(method, gap); });
  }
}

TEST_CASE("with one class, a classifier predicts it or says that it needs two") {
  const Tensor x = data_named("iris").x.rows(0, 20), y = Tensor::full({i32, {20}}, 7);
  for (Step& step : all_estimators()) {
    Estimator& model = step.estimator();
    INFO(step.name());
    if (model.traits().task != Task::classification) continue;
    if (model.traits().min_classes == 2)
      check_error("fit needs at least 2 classes, but y has only 1", [&] { model.fit(x, y); });
    else
      CHECK(identical(model.fit(x, y).predict(x), y));
  }
}

TEST_CASE("impossible requests are refused") {
  const auto [x, y] = data_named("iris");
  const Tensor few = x.rows(0, 3), twins = matrix(2, {1, 1, 2, 2, 4, 4, 5, 5, 7, 7, 9, 9}),
               pairs = Tensor::from({0, 0, 0, 1, 1, 1});
  check_error("n_clusters is 8, but x has only 3 rows", [&] { KMeans().fit(few); });
  check_error("n_components is 4, but x has only 3 rows",
              [&] { GaussianMixture({.n_components = 4}).fit(few); });
  check_error("n_clusters is 4, but x has 3 rows",
              [&] { AgglomerativeClustering({.n_clusters = 4}).fit(few); });
  check_error("n_components is 5, but must be from 1 to 4", [&] { PCA({.n_components = 5}).fit(x); });
  check_error("n_neighbors is 5, but fit had 3 rows",
              [&] { KNeighborsClassifier().fit(few, y.rows(0, 3)).predict(x); });
  check_error("the perplexity is 30", [&] { TSNE().fit(few); });
  check_error("class 0 is singular", [&] { QuadraticDiscriminantAnalysis().fit(twins, pairs); });
  check_error("varies in only 1 directions", [&] { FastICA().fit(twins); });
  check_error("a covariance is singular",
              [&] { GaussianMixture({.reg_covar = 0}).fit(matrix(2, {1, 0, 2, 0, 3, 0})); });
  check_error("negative count", [&] { MultinomialNB().fit(matrix(1, {1, -1}), Tensor::from({0, 1})); });
  check_error("0.5 is not a label", [&] { GaussianNB().fit(few, Tensor::from({0.5, 1.0, 2.0})); });
  check_error("alpha must not be negative", [&] { Ridge({.alpha = -1}).fit(x, y); });
  check_error("a sample_weight is -1", [&] { Ridge().fit(few, y.rows(0, 3), Tensor::from({1, -1, 1})); });
  check_error("takes no sample_weight", [&] { PCA().fit(few, {}, Tensor::from({1, 1, 1})); });
  check_error("LinearSVC: it has no predict_proba", [&] { LinearSVC().predict_proba(x); });
  check_error("'dbscan' has no transform", [&] { Pipeline({DBSCAN(), Ridge()}).fit(x, y); });
}

TEST_CASE("a fit that does not converge says so") {
  const auto [x, y] = data_named("breast_cancer");
  std::vector<std::string> logged;
  set_log_callback([&](LogLevel level, std::string_view message) {
    if (level == LogLevel::warning) logged.emplace_back(message);
  });
  for (Step step : std::vector<Step>{LogisticRegression({.max_iter = 2}), LinearSVC({.max_iter = 2}),
                                     Lasso({.alpha = 1e-4, .max_iter = 2}), BayesianRidge({.max_iter = 1}),
                                     KMeans({.max_iter = 1}), MeanShift({.max_iter = 1}),
                                     GaussianMixture({.n_components = 2, .max_iter = 1}),
                                     FastICA({.n_components = 4, .max_iter = 1}),
                                     Pipeline({StandardScaler(), LogisticRegression({.max_iter = 2})})}) {
    INFO(step.name());
    logged.clear();
    CHECK(!step.estimator().fit(x, y).converged());
    CHECK(logged == step.estimator().warnings());
    CHECK((logged.size() == 1 && logged[0].find(": did not converge: ") != std::string::npos));
  }
  set_log_callback(nullptr);

  const KMeans copies = KMeans({.n_clusters = 3}).fit(matrix(1, {1, 1, 1, 5, 5}));
  CHECK(copies.inertia() == 0);
  CHECK(copies.warnings().at(0).starts_with("KMeans: only 2 of 3 clusters"));
}

/// An estimator of a user's, which counts how often it is traced.
class Counter : public Model<Counter> {
 public:
  static constexpr std::string_view type_name = "Counter";
  Traits traits() const override { return {.methods = {Method::transform}}; }
  static inline std::atomic<int> traces = 0;

 private:
  void learn(const Samples& samples) override { first_ = samples.x.rows(0, 1).clone(); }
  Value apply(Method, const Value& x) const override {
    ++traces;
    return x - first_;
  }
  void members(Archive& archive) override { archive("first", first_); }
  Tensor first_;
};

TEST_CASE("any numbers of rows, on any threads, take at most three compilations") {
  const Tensor x = generated(5000, 2, f64, [](int64_t i, int64_t j, double) { return i + j + 1; });
  const Counter model = Counter().fit(x);
  Counter::traces = 0;
  std::atomic<int> wrong = 0;
  const auto predict_many = [&] {
    for (const int64_t rows : {0, 1, 2, 3, 17, 100, 129, 1000, 2048, 2049, 5000}) {
      const Tensor y = model.transform(x.rows(0, rows));
      wrong += !identical(y, generated(rows, 2, f64, [](int64_t i, int64_t, double) { return i; }));
    }
  };
  std::thread other(predict_many);
  predict_many();
  other.join();
  CHECK(wrong == 0);
  CHECK(Counter::traces == 3);
}

TEST_CASE("a copy is independent, and a file is checked") {
  const auto [x, y] = data_named("diabetes");
  Pipeline model({Counter(), Ridge()});
  const Pipeline copy = model.fit(x, y);
  const Tensor before = copy.predict(x);
  model.fit(x.rows(9, 50), y.rows(9, 50));
  CHECK(identical(copy.predict(x), before));
  CHECK(!identical(model.step<Ridge>().coef(), copy.step<Ridge>("ridge").coef()));

  const TemporaryFolder folder;
  const auto path = folder / "model.safetensors";
  copy.save(path);
  check_error("no estimator 'Counter'; if it is your own", [&] { load(path); });
  register_estimator(make<Counter>);
  CHECK(identical(load<Pipeline>(path).predict(x), before));
  check_error("expected a Ridge, found a Pipeline", [&] { load<Ridge>(path); });

  TensorMap tensors = load_safetensors(path, {.copy = true});
  SafetensorsMetadata metadata = load_safetensors_metadata(path);
  tensors.erase("steps.1.estimator.coef");
  save_safetensors(path, tensors, {.metadata = metadata});
  check_error("model.safetensors: the file is damaged", [&] { load(path); });
  Archive reader(tensors, /*is_loading=*/true);
  check_error("'steps.1.estimator.coef' is missing", [&] { Pipeline().archive(reader); });
  metadata["version"] = "2";
  save_safetensors(path, tensors, {.metadata = metadata});
  check_error("the format has version '2'", [&] { load(path); });
  save_safetensors(path, tensors);
  check_error("not a saved estimator", [&] { load(path); });
}

TEST_CASE("columns and categories are matched by name") {
  const Columns columns{{"size"}, {"colour", {"red", "blue", "green"}}};
  const Table train(matrix(2, {1, 0, 2, 1, NAN, 1, 4, NAN, 5, 0}), columns);
  const ColumnTransformer features(
      {{"n", SimpleImputer(), ColumnSelection::numeric()},
       {"c",
        Pipeline({SimpleImputer({.strategy = ImputeStrategy::most_frequent}), OneHotEncoder()}),
        {"colour"}}});
  Pipeline model({features, KNeighborsClassifier({.n_neighbors = 1})});
  model.fit(train, Table::of_texts("answer", {"no", "yes", "yes", "maybe", "no"}));
  const auto& fitted = model.step<ColumnTransformer>();
  CHECK(fitted.columns_out() == Columns{{"n__size"}, {"c__colour_blue"}, {"c__colour_red"}});

  const Columns others{{"colour", {"blue", "red", "pink"}}, {"unused"}, {"size"}};
  const Table test(matrix(3, {1, 0, 5, NAN, 0, NAN, 0, 0, 4}), others);
  check_close(fitted.transform(test), {5, 0, 1, 3, 1, 0, 4, 1, 0});
  check_close(model.predict(test), {1, 2, 0});
  CHECK(model.target() == ColumnInfo{"answer", {"maybe", "no", "yes"}});
  CHECK(model.score(test, Table::of_texts("answer", {"no", "yes", "no"})) == doctest::Approx(2.0 / 3));

  const Table pink(matrix(3, {2, 0, 1}), others);
  CHECK(error_of([&] {
          model.predict(pink);
        }).starts_with("OneHotEncoder: column 'colour' has a category that fit did not see"));
  const Table whole = train.take({0, 1, 4});
  check_error("a category that fit did not see in row 0, column 'colour'",
              [&] { Ridge().fit(whole, Tensor::from({1, 2, 3})).predict(pink); });
  check_error("there is no column 'size'; there are: colour, unused",
              [&] { model.predict(test.drop({"size"})); });
  check_error("'colour' had categories in fit, and has numbers now",
              [&] { model.predict(Table(matrix(2, {1, 1}), {{"size"}, {"colour"}})); });
  check_error("'colour' has categories, so the strategy must be", [&] { SimpleImputer().fit(train); });
  CHECK(PolynomialFeatures().fit(whole).columns_out() ==
        Columns{{"1"}, {"size"}, {"colour"}, {"size^2"}, {"size colour"}, {"colour^2"}});
}

TEST_CASE("a table from a file may have another letter case, and its errors give the line") {
  const Table train(data::parse_csv("size,colour,answer\n1,red,no\n2,blue,yes\n3,red,no\n"));
  const Table x = train.drop({"Answer"}), y = train.column("ANSWER");
  Pipeline model(
      {ColumnTransformer({{"c", OneHotEncoder(), {"COLOUR"}}}), KNeighborsClassifier({.n_neighbors = 1})});
  model.fit(x, y);
  const Table test(data::parse_csv("Colour,Size,Answer\nBLUE,1,Yes\n\nRed,2,NO\npink,3,NA\n"));
  CHECK(model.score(test.take({0, 1}), test.column("answer").take({0, 1})) == 1);
  check_error("an unseen category in line 5, column 'colour'", [&] { model.predict(test.take({2, 0})); });
  check_error("a category that fit did not see in line 5, column 'colour'",
              [&] { Ridge().fit(x, x.column("size")).predict(test); });
  check_error("FunctionTransformer takes no category that fit did not see", [&] {
    FunctionTransformer([](const Value& rows) { return 2 * rows; }).fit(x).transform(test);
  });
  check_error("y: there is a missing value (NaN) in line 5",
              [&] { GaussianNB().fit(x, test.column("answer")); });
  check_error("there is no column 'SIZE'", [&] { x.select({"size", "SIZE"}); });
  const Table gap(data::parse_csv("a,b\n1,2\n\n,3\n"));
  check_error("line 4", [&] { Pipeline({StandardScaler(), Ridge()}).fit(gap, gap.column("b")); });
}

TEST_CASE("metrics compare labels by their texts, also where the true ones lack a class") {
  const Table train(data::parse_csv("x,y\n1,leaves\n2,stays\n3,upgrades\n"));
  const Table test(data::parse_csv("x,y\n2,Stays\n3,upgrades\n")),
      numbered(data::parse_csv("x,y\n2,1\n3,2\n"));
  KNeighborsClassifier model({.n_neighbors = 1});
  model.fit(train.drop({"y"}), train.column("y"));
  CHECK(accuracy_score(test.column("y"), model.predict(test)) == 1);
  CHECK(f1_score(test.column("y"), model.predict(test), {.average = Average::macro}) == 1);
  check_error("y had categories in fit, and has numbers now",
              [&] { model.score(numbered, numbered.column("y")); });
  check_error("y_true has categories", [&] { r2_score(test.column("y"), numbered.column("y")); });
}

TEST_CASE("a step whose rows affect each other is refused") {
  const Tensor x = Tensor::from<float>({1, 2, 3, 4, 5}, {5, 1});
  FunctionTransformer centre([](const Value& rows) { return rows - mean(rows, 0); });
  check_error("combines the rows of the batch", [&] { centre.fit(x).transform(x); });
}

TEST_CASE("encoders map there and back") {
  const Tensor labels = Tensor::from<int32_t>({9, -4, 9, 2});
  LabelEncoder encoder;
  const Tensor codes = encoder.fit_transform(labels);
  CHECK(identical(codes, Tensor::from<int64_t>({2, 0, 2, 1})));
  CHECK(identical(encoder.classes(), Tensor::from<int32_t>({-4, 2, 9})));
  CHECK(identical(encoder.inverse_transform(codes), labels));
  check_error("a label that fit did not see", [&] { encoder.transform(Tensor::from({3})); });
  check_error("expected positions from 0 to 2", [&] { encoder.inverse_transform(Tensor::from({3})); });
  check_close(encoder.fit_transform(Table(Tensor::from({0, 1, 0}), {{"y", {"pear", "apple"}}})), {1, 0, 1});
  CHECK(encoder.columns_out() == Columns{{"y", {"apple", "pear"}}});

  const Tensor x = matrix(2, {3, 0, 5, 1, NAN, 1});
  OneHotEncoder one_hot({.drop = Drop::if_binary, .handle_unknown = HandleUnknown::ignore});
  check_close(one_hot.inverse_transform(one_hot.fit_transform(x)), x);
  check_close(one_hot.inverse_transform(one_hot.transform(matrix(2, {4, 1}))), {NAN, 1});
}

TEST_CASE("a pipeline with a network in it is one graph, and saves the network's weights") {
  const auto [x, y] = data_named("iris");
  manual_seed(0);
  const nn::Sequential network(nn::Linear(4, 16), nn::ReLU());
  Pipeline model({StandardScaler(),
                  {"network", network},
                  {"root", [](Value h) { return sqrt(h); }},
                  LogisticRegression()});
  CHECK(model.fit(x, y).score(x, y) > 0.9);
  const Tensor probabilities = model.predict_proba(x);

  Graph graph;
  const Value input = graph.input("x", f64, x.shape());
  graph.output("doubled", 2 * model.predict_proba(input));
  check_close(Context(compile(graph)).run({x})[0], evaluate([&] { return 2 * probabilities; }), 1e-5);
  check_error("estimator_test.cpp", [&] { model.predict(slice(input, 1, 0, 3)); });

  const TemporaryFolder folder;
  model.save(folder / "model.safetensors");
  check_error("the step 'network' is a function", [&] { load(folder / "model.safetensors"); });
  register_function("network", nn::Sequential(nn::Linear(4, 16), nn::ReLU()));
  register_function("root", [](Value h) { return sqrt(h); });
  CHECK(identical(load(folder / "model.safetensors")->predict_proba(x), probabilities));
  check_error("this one has none", [&] { Pipeline({network}).fit(x).save(folder / "other.safetensors"); });
  const Pipeline noisy = Pipeline({nn::Dropout(0.5)}).fit(x);
  check_error("put a network in eval mode", [&] { noisy.transform(x); });
  check_error("must keep the rows", [&] { Pipeline({[](Value h) { return sum(h); }}).fit(x); });
}

TEST_CASE("a change to any saved tensor is noticed") {
  const auto [x, y] = data_named("iris");
  const TemporaryFolder folder;
  const auto path = folder / "model.safetensors", other = folder / "damaged.safetensors";
  Pipeline({StandardScaler(), GaussianNB()}).fit(x, y).save(path);
  const TensorMap whole = load_safetensors(path, {.copy = true});
  REQUIRE(whole.size() > 20);
  for (const auto& [name, tensor] : whole) {
    INFO(name);
    std::vector<Tensor> changes{tensor.reshape({1, 1, tensor.size()})};
    if (tensor.size() > 0) changes.emplace_back(tensor.clone()).raw()[0] ^= std::byte{1};
    for (const Tensor& change : changes) {
      TensorMap tensors = whole;
      tensors[name] = change;
      save_safetensors(other, tensors, {.metadata = load_safetensors_metadata(path)});
      check_error("the file is damaged", [&] { load(other); });
    }
  }
}

TEST_CASE("a step without columns is saved with its options") {
  const Tensor x = matrix(2, {1, 0, 3, 1});
  ColumnTransformer model(
      {{"n", StandardScaler(), ColumnSelection::numeric()},
       {"c", Pipeline({OneHotEncoder({.drop = Drop::if_binary})}), ColumnSelection::categorical()}},
      {.remainder = Remainder::passthrough});
  const TemporaryFolder folder;
  model.fit(x).save(folder / "model.safetensors");
  auto loaded = load<ColumnTransformer>(folder / "model.safetensors");
  check_close(loaded.transform(x), {-1, -1, 1, 1});
  check_close(loaded.fit_transform(Table(x, {{"size"}, {"colour", {"blue", "red"}}})), {-1, 0, 1, 1});

  ColumnTransformer({{"k", KMeans(), ColumnSelection::categorical()}}, {.remainder = Remainder::passthrough})
      .fit(x)
      .save(folder / "k");
  check_close(load<ColumnTransformer>(folder / "k").transform(x), {1, 0, 3, 1});
}

TEST_CASE("a load changes no other loaded model, and a failed one changes nothing") {
  const Tensor x = matrix(1, {1, 2});
  const TemporaryFolder folder;
  const auto times = [](const Variable& factor) { return [factor](const Value& h) { return h * factor; }; };
  const auto variable = [](double number) { return Variable("factor", Tensor::scalar(number)); };
  Pipeline({{"times", times(variable(2))}}).fit(x).save(folder / "two");
  Pipeline({{"times", times(variable(3))}}).fit(x).save(folder / "three");
  Pipeline({{"times", times(variable(4))}, {"unknown", times(variable(1))}}).fit(x).save(folder / "four");

  const Variable shared = variable(0);
  register_function("times", times(shared));
  check_error("the step 'unknown' is a function", [&] { load(folder / "four"); });
  CHECK(shared.value().item<double>() == 0);
  load(folder / "three");
  const auto two = load(folder / "two"), again = load(folder / "two");
  check_error("register a new network first", [&] { load(folder / "three"); });
  register_function("times", times(variable(0)));
  check_close(load(folder / "three")->transform(x), {3, 6});
  check_close(two->transform(x), {2, 4});
}

TEST_CASE("every function on values checks its input, and a pipeline takes no rows") {
  const auto [x, y] = data_named("iris");
  const BayesianRidge ridge = BayesianRidge().fit(x, y);
  const KNeighborsRegressor neighbors = KNeighborsRegressor().fit(x, y);
  for (const ValueFunction& function :
       {ValueFunction([&](const Value& rows) { return ridge.predict_std(rows); }),
        ValueFunction([&](const Value& rows) { return neighbors.kneighbors(rows).values; })}) {
    check_error("expected a matrix with 4 features", [&] { jit(function)(matrix(1, {1})); });
    check_error("takes no NaN", [&] { jit(function)(matrix(4, {1, 2, NAN, 4})); });
  }
  const Pipeline model = Pipeline({StandardScaler(), Ridge()}).fit(x, y);
  Graph graph;
  CHECK(model.predict(graph.input("x", f64, {0, 4})).shape() == Shape{0});
}

TEST_CASE("ranks in f32 allow for its rounding, and for columns of any scale") {
  const Tensor cancer = data_named("breast_cancer", f32).x;
  const Tensor sources = FastICA({.max_iter = 5}).fit_transform(cancer);
  check_close(StandardScaler().fit(sources).var(), std::vector(30, 1.0), 1e-3);
  const Tensor redundant = data_named("redundant", f32).x;
  check_error("varies in only 4 directions", [&] { FastICA().fit(redundant); });
  const Tensor rounded =
      generated(60, 3, f32, [](int64_t i, int64_t j, double) { return 1000 + std::sin(i) * (j + 1); });
  CHECK(KernelPCA().fit(rounded).eigenvalues().size() == 1);
}

TEST_CASE("a forest warns where the weights leave its trees very few rows") {
  const auto [x, y] = data_named("iris");
  RandomForestClassifier model({.n_estimators = 2, .max_samples = 0.5});
  CHECK(model.fit(x, y).warnings().empty());
  CHECK(model.fit(x, y, Tensor::full({f64, {150}}, 0.01)).warnings().at(0).find("is only 1 rows") !=
        std::string::npos);
}

TEST_CASE("class weights by label act as those weights on the rows") {
  const auto [x, y] = data_named("iris");
  const Tensor weights = Tensor::full({f64, {150}}, 1);
  for (int64_t row = 0; row < 150; ++row)
    if (y.get(row).as<int>() == 1) weights.set(row, 5);
  check_close(LogisticRegression({.class_weight = {{1, 5}}}).fit(x, y).coef(),
              LogisticRegression().fit(x, y, weights).coef());
  check_error("class_weight names the label 9", [&] { LinearSVC({.class_weight = {{9, 5}}}).fit(x, y); });
}

TEST_CASE("what an estimator cannot give or use is not passed over in silence") {
  const Tensor x = data_named("iris").x;
  check_error("it has no feature importances",
              [&] { IsolationForest({.n_estimators = 2}).fit(x).feature_importances(); });
  CHECK(FastICA({.n_components = 2, .whiten = Whiten::none})
            .fit(x)
            .warnings()
            .at(0)
            .ends_with("n_components is ignored"));
}

}  // namespace
}  // namespace weft::testing
