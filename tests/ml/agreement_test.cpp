// Estimators against scikit-learn. The cases mirror those of make_fixtures.py.

#include <fmt/core.h>

#include "ml/fixtures.h"
#include "support/temporary.h"

namespace weft::testing {
namespace {

using namespace ml;

constexpr int64_t new_rows = 24, tight_iterations = 100'000;
constexpr double tight = 1e-13;

struct Case {
  std::string name;
  Step model;
  std::string data;
  /// If given, the case also runs in f32, with this model if its tolerance must differ.
  double f32_tolerance = 0;
  std::optional<Step> f32_model;
};

std::vector<Case> cases() {
  const Tensor start = data_named("blobs").x.rows(0, 4), astray = start.clone();
  for (double& coordinate : astray.rows(3, 4).span<double>()) coordinate *= 99;
  const Tensor identity = matrix(3, {1, 0, 0, 0, 1, 0, 0, 0, 1});
  const auto logistic = [](LogisticRegressionOptions options) {
    options.tol = tight;
    options.max_iter = tight_iterations;
    return LogisticRegression(options);
  };
  const auto mixture = [&](CovarianceType type, Shape shape, bool is_matrix) {
    const Tensor precisions(f64, std::move(shape));
    for (int64_t i = 0; i < precisions.size(); ++i) precisions.set(i, !is_matrix || i % 9 % 4 == 0 ? 0.5 : 0);
    return GaussianMixture({.n_components = 4,
                            .covariance_type = type,
                            .weights_init = Tensor::full({f64, {4}}, 0.25),
                            .means_init = start,
                            .precisions_init = precisions});
  };
  const auto tree = [](Linkage linkage) {
    return AgglomerativeClustering({.n_clusters = 4, .linkage = linkage});
  };
  const auto kernel_pca = [](Kernel kernel) { return KernelPCA({.n_components = 3, .kernel = kernel}); };
  const auto imputer = [](ImputeStrategy strategy) {
    return SimpleImputer({.strategy = strategy, .fill_value = 7});
  };
  const ColumnTransformer columns({{"kinds", OneHotEncoder({.drop = Drop::if_binary}), {1, 0}},
                                   {"numbers", Pipeline({SimpleImputer(), StandardScaler()}), {2}}},
                                  {.remainder = Remainder::passthrough});
  return {
      {"least squares", LinearRegression(), "diabetes", 1e-5},
      {"least squares, weighted", LinearRegression(), "targets"},
      {"least squares, collinear", LinearRegression(), "collinear", 1e-5},
      {"least squares, wide", LinearRegression(), "wide"},
      {"least squares, powers", LinearRegression({.tol = 1e-14}), "powers"},
      {"ridge", Ridge({.alpha = 0.1}), "diabetes", 1e-5},
      {"ridge, weighted", Ridge({.alpha = 2, .fit_intercept = false}), "wide"},
      {"lasso", Lasso({.alpha = 0.3, .max_iter = tight_iterations, .tol = tight}), "diabetes", 1e-5},
      {"lasso, positive",
       Lasso({.alpha = 0.05, .max_iter = tight_iterations, .tol = tight, .positive = true}), "wide"},
      {"elastic net, weighted",
       ElasticNet({.alpha = 0.2, .l1_ratio = 0.7, .max_iter = tight_iterations, .tol = tight}), "targets",
       1e-5},
      {"bayesian", BayesianRidge(), "diabetes", 1e-5},
      {"bayesian, weighted", BayesianRidge(), "collinear"},
      {"logistic", logistic({}), "iris", 1e-3, LogisticRegression({.tol = 1e-6})},
      {"logistic, unscaled", logistic({}), "breast_cancer"},
      {"logistic, weighted", logistic({.C = 0.1, .class_weight = ClassWeight::balanced}), "wine"},
      {"logistic, no intercept", logistic({.C = INFINITY, .fit_intercept = false}), "moons"},
      {"logistic, sparse", logistic({.C = 0.02, .l1_ratio = 0.9}), "blobs"},
      {"svc", LinearSVC({.tol = tight}), "iris", 1e-3, LinearSVC({.tol = 1e-6})},
      {"svc, weighted", LinearSVC({.tol = tight, .C = 0.3, .intercept_scaling = 2}), "moons"},
      {"svc, balanced", LinearSVC({.tol = tight, .class_weight = ClassWeight::balanced}), "iris"},
      {"svc, redundant", LinearSVC({.tol = tight}), "redundant"},
      {"logistic, redundant", logistic({}), "redundant"},
      {"lasso, redundant", Lasso({.alpha = 0.01, .max_iter = tight_iterations, .tol = tight}), "redundant"},
      {"pca, redundant", PCA({.n_components = 3}), "redundant"},
      {"gaussian bayes, redundant", GaussianNB(), "redundant"},
      {"lda", LinearDiscriminantAnalysis(), "wine", 1e-4},
      {"lda, two classes", LinearDiscriminantAnalysis({.priors = {0.2, 0.8}}), "breast_cancer"},
      {"lda, constant columns", LinearDiscriminantAnalysis({.n_components = 3}), "digits"},
      {"qda", QuadraticDiscriminantAnalysis(), "iris", 1e-4},
      {"qda, two classes", QuadraticDiscriminantAnalysis({.reg_param = 0.1}), "breast_cancer"},
      {"neighbors", KNeighborsClassifier(), "wine", 1e-6},
      {"neighbors, by distance",
       KNeighborsClassifier({.n_neighbors = 7, .weights = NeighborWeights::distance}), "breast_cancer"},
      {"neighbors, manhattan", KNeighborsRegressor({.n_neighbors = 3, .p = 1}), "diabetes", 1e-5},
      {"neighbors, targets", KNeighborsRegressor({.weights = NeighborWeights::distance, .p = 3}), "targets"},
      {"gaussian bayes", GaussianNB(), "digits"},
      {"gaussian bayes, weighted", GaussianNB(), "wine", 1e-5},
      {"multinomial, weighted", MultinomialNB({.alpha = 0.5}), "digits", 1e-3},
      {"bernoulli", BernoulliNB({.binarize = 7, .fit_prior = false}), "digits", 1e-4},
      {"k-means", KMeans({.n_clusters = 4, .init_centers = start, .tol = 0}), "blobs", 1e-5},
      {"k-means, weighted", KMeans({.n_clusters = 4, .init_centers = start}), "blobs"},
      {"k-means, empty", KMeans({.n_clusters = 4, .init_centers = astray}), "blobs"},
      {"mean shift", MeanShift(), "wine", 1e-5},
      {"mean shift, bins", MeanShift({.bandwidth = 3, .bin_seeding = true, .cluster_all = false}), "blobs"},
      {"dbscan", DBSCAN({.eps = 0.09}), "moons"},
      {"dbscan, ties", DBSCAN({.eps = 20, .min_samples = 4}), "digits", 1e-6},
      {"agglomerative, threshold", AgglomerativeClustering({.distance_threshold = 300}), "wine"},
      {"agglomerative, ward", tree(Linkage::ward), "wine", 1e-5},
      {"agglomerative, complete", tree(Linkage::complete), "wine"},
      {"agglomerative, average", tree(Linkage::average), "wine"},
      {"agglomerative, single", tree(Linkage::single), "wine"},
      {"mixture, full", mixture(CovarianceType::full, {4, 3, 3}, true), "blobs", 1e-4},
      {"mixture, tied", mixture(CovarianceType::tied, {3, 3}, true), "blobs"},
      {"mixture, diag", mixture(CovarianceType::diag, {4, 3}, false), "blobs"},
      {"mixture, spherical", mixture(CovarianceType::spherical, {4}, false), "blobs"},
      {"pca", PCA({.n_components = 3}), "wine"},
      {"pca, whitened", PCA({.variance_share = 0.8, .whiten = true}), "digits", 1e-4},
      {"pca, wide", PCA({.n_components = 5}), "wide"},
      {"kernel pca, linear", kernel_pca(Kernel::linear), "diabetes"},
      {"kernel pca, poly", kernel_pca(Kernel::poly), "diabetes"},
      {"kernel pca, rbf", kernel_pca(Kernel::rbf), "diabetes"},
      {"kernel pca, sigmoid", kernel_pca(Kernel::sigmoid), "diabetes"},
      {"kernel pca, cosine", kernel_pca(Kernel::cosine), "diabetes", 1e-5},
      {"ica, logcosh", FastICA({.n_components = 3, .w_init = identity}), "signals", 1e-4},
      {"ica, exp", FastICA({.n_components = 3, .fun = Contrast::exp, .w_init = identity}), "signals"},
      {"ica, cube",
       FastICA({.n_components = 3,
                .whiten = Whiten::arbitrary_variance,
                .fun = Contrast::cube,
                .w_init = identity}),
       "signals"},
      {"standard scaler", StandardScaler(), "collinear", 1e-6},
      {"standard scaler, weighted", StandardScaler(), "gaps"},
      {"min-max scaler", MinMaxScaler({.feature_range = {-1, 2}, .clip = true}), "collinear", 1e-6},
      {"min-max scaler, gaps", MinMaxScaler(), "gaps"},
      {"imputer, mean", imputer(ImputeStrategy::mean), "gaps"},
      {"imputer, median", imputer(ImputeStrategy::median), "gaps"},
      {"imputer, most_frequent", imputer(ImputeStrategy::most_frequent), "gaps"},
      {"imputer, constant", imputer(ImputeStrategy::constant), "gaps"},
      {"imputer, indicator", SimpleImputer({.add_indicator = true, .keep_empty_features = true}), "gaps",
       1e-6},
      {"polynomial", PolynomialFeatures({.degree = 3}), "iris", 1e-6},
      {"interactions", PolynomialFeatures({.degree = 3, .interaction_only = true, .include_bias = false}),
       "iris"},
      {"one-hot", OneHotEncoder({.handle_unknown = HandleUnknown::ignore}), "gaps", 1e-6},
      {"one-hot, drop", OneHotEncoder({.drop = Drop::first, .handle_unknown = HandleUnknown::ignore}),
       "gaps"},
      {"pipeline", Pipeline({StandardScaler(), PCA({.n_components = 5}), logistic({})}), "wine"},
      {"columns", columns, "kinds", 1e-6},
  };
}

/// Gives each column of `found` the sign that it has in `expected`.
void match_signs(const Tensor& found, const Tensor& expected) {
  const int64_t width = found.shape()[1];
  for (int64_t i = found.size(); i-- > 0 && found.shape() == expected.shape();)
    if (found.get(i % width).as<double>() * expected.get(i % width).as<double>() < 0)
      found.set(i, -found.get(i).as<double>());
}

/// The labels, numbered in the order in which they first occur.
Tensor renumbered(const Tensor& labels) {
  std::map<int64_t, int64_t> numbers;
  std::vector<int64_t> result;
  for (const int64_t label : labels.to_vector<int64_t>())
    result.push_back(numbers.try_emplace(label, numbers.size()).first->second);
  return Tensor::from(result);
}

/// The result that goes by this name in the fixtures.
Tensor result_of(Estimator& model, const std::string& key, const Table& x, const Table& y) {
  if (key == "score") return Tensor::scalar(model.score(x, y));
  if (key == "inverse_transform") return model.inverse_transform(model.transform(x));
  if (key == "predict_std") return dynamic_cast<BayesianRidge&>(model).predict_std(x);
  if (const auto* mixture = dynamic_cast<GaussianMixture*>(&model); key == "criteria")
    return Tensor::from({mixture->bic(x), mixture->aic(x)});
  for (const Method method : model.traits().methods)
    if (key == name_of(method)) return model.call(method, x);
  TensorMap members;
  Archive writer(members, /*is_loading=*/false);
  model.archive(writer);
  return members.at(key).clone();
}

/// The fitted model, after a way through a file.
std::unique_ptr<Estimator> saved_and_loaded(const Estimator& model) {
  const TemporaryFolder folder;
  model.save(folder / "model.safetensors");
  return load(folder / "model.safetensors");
}

void check_case(const Case& c, DType dtype) {
  INFO(c.name, " in ", std::string(name_of(dtype)));
  const auto [x, y] = data_named(c.data, dtype);
  std::vector<int64_t> train, test;
  for (int64_t i = 0; i < x.shape()[0]; ++i) (i % 4 == 3 ? test : train).push_back(i);
  test.resize(std::min(std::ssize(test), new_rows));
  std::vector<double> weights;
  while (c.name.ends_with("weighted") && weights.size() < train.size())
    weights.push_back(0.5 + weights.size() % 5);

  auto model = (dtype == f32 ? c.f32_model.value_or(c.model) : c.model).estimator().clone();
  model->fit(Table(x).take(train), Table(y).take(train), Tensor::from(weights));
  CHECK(model->converged());
  CHECK(model->dtype() == dtype);
  if (dtype == f32) model = saved_and_loaded(*model);

  int compared = 0;
  for (const auto& [path, expected] : fixtures()) {
    if (!path.starts_with(c.name + "/")) continue;
    const std::string key = path.substr(c.name.size() + 1);
    INFO(key);
    const Tensor found = result_of(*model, key, Table(x).take(test), Table(y).take(test));
    if (key == "transform") CHECK(found.dtype() == dtype);
    if (key == "transform" && c.name.starts_with("lda")) match_signs(found, expected);
    const double tolerance = dtype == f32 ? c.f32_tolerance : 1e-6;
    if (key == "labels" && c.name.starts_with("agglomerative"))
      check_close(renumbered(found), renumbered(expected), 0);
    else
      check_close(found, expected, tolerance, /*floor=*/dtype == f32 ? 1 : 1e-2);
    ++compared;
  }
  CHECK(compared > 0);
}

TEST_CASE("the comparison overlooks neither an infinity nor a small element") {
  CHECK(relative_error({INFINITY, 2}, {INFINITY, 1}) == 1);
  CHECK(std::isinf(relative_error({5, 1}, {INFINITY, 1})));
  CHECK(relative_error({100, 4}, {100, 2}, 1e-2) == 1);
}

TEST_CASE("deterministic estimators agree with scikit-learn in f64") {
  for (const Case& c : cases()) check_case(c, f64);
}

TEST_CASE("they agree in f32, after they were saved and loaded") {
  for (const Case& c : cases())
    if (c.f32_tolerance > 0) check_case(c, f32);
}

double negentropy(const Tensor& sources) {
  std::vector<double> means(sources.shape()[1]);
  for (int64_t i = 0; i < sources.size(); ++i)
    means[i % means.size()] += std::log(std::cosh(sources.get(i).as<double>())) / sources.shape()[0];
  double total = 0;
  for (const double mean : means) total += std::pow(mean - 0.3746, 2);
  return total;
}

/// The share of each row's nearest neighbours that are that in the embedding too.
double kept_neighbors(const Tensor& x, const Tensor& embedding) {
  constexpr int64_t k = 11;
  const auto nearest = [](const Tensor& z) {
    return KNeighborsRegressor({.n_neighbors = k})
        .fit(z, Tensor(f64, {z.shape()[0]}))
        .kneighbors(z)
        .indices.to_vector<int64_t>();
  };
  const std::vector<int64_t> before = nearest(x), after = nearest(embedding);
  double kept = 0;
  for (size_t i = 0; i < before.size(); ++i)
    kept += std::count(&after[i / k * k], &after[i / k * k] + k, before[i]);
  return kept / before.size();
}

TEST_CASE("over three seeds, randomised estimators have a median score within scikit-learn's spread") {
  const std::map<std::string, std::function<double(const Tensor&, uint64_t)>> scores{
      {"k-means",
       [](const Tensor& x, uint64_t seed) {
         return -KMeans({.n_clusters = 5, .random_state = seed}).fit(x).inertia();
       }},
      {"k-means, random",
       [](const Tensor& x, uint64_t seed) {
         return -KMeans({.n_clusters = 5, .init = KMeansInit::random, .random_state = seed}).fit(x).inertia();
       }},
      {"mixture",
       [](const Tensor& x, uint64_t seed) {
         return GaussianMixture({.n_components = 3, .reg_covar = 1e-3, .random_state = seed}).fit(x).score(x);
       }},
      {"ica",
       [](const Tensor& x, uint64_t seed) {
         return negentropy(FastICA({.n_components = 3, .tol = 1e-8, .random_state = seed}).fit_transform(x));
       }},
      {"t-sne",
       [](const Tensor& x, uint64_t seed) {
         const Tensor sample = x.rows(0, std::min<int64_t>(x.shape()[0], 300));
         return kept_neighbors(sample,
                               TSNE({.init = TSNEInit::random, .random_state = seed}).fit_transform(sample));
       }},
  };
  for (const auto& [name, score] : scores) {
    for (const std::string data : {"iris", "wine", "digits", "breast_cancer", "diabetes"}) {
      const auto [worst, best] =
          std::ranges::minmax(fixtures().at(fmt::format("seeds/{}/{}", name, data)).span<double>());
      std::vector<double> own;
      for (const uint64_t seed : {0, 1, 2}) own.push_back(score(data_named(data).x, seed));
      std::ranges::sort(own);
      INFO(name, " on ", data, ": ", own[0], ", ", own[1], ", ", own[2], " against ", worst, " to ", best);
      // To beat all of its seeds by a little is no fault.
      CHECK(own[1] >= worst - 1e-6 * std::abs(worst));
      CHECK(own[1] <= best + (best - worst) + 1e-6 * std::abs(best));
    }
  }
}

}  // namespace
}  // namespace weft::testing
