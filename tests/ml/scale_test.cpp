// Data that takes many blocks and tiles, lies far from the origin, or goes to another device.

#include <fmt/core.h>

#include "ml/fixtures.h"
#include "support/devices.h"
#include "weft/compile.h"

namespace weft::testing {
namespace {

using namespace ml;

/// The distances to the `k` nearest rows of `x`, by sorting them all in f64.
std::vector<double> nearest_distances(const Tensor& x, const Tensor& queries, int64_t k) {
  const std::vector<double> rows = x.to_vector<double>(), points = queries.to_vector<double>();
  const int64_t width = x.shape()[1];
  std::vector<double> result, distances(x.shape()[0]);
  for (int64_t q = 0; q < queries.shape()[0]; ++q) {
    std::ranges::fill(distances, 0);
    for (size_t i = 0; i < rows.size(); ++i)
      distances[i / width] += std::pow(rows[i] - points[q * width + i % width], 2);
    std::ranges::partial_sort(distances, distances.begin() + k);
    for (int64_t i = 0; i < k; ++i) result.push_back(std::sqrt(distances[i]));
  }
  return result;
}

TEST_CASE("neighbours are exact in f32 wherever the data lies") {
  struct Case {
    int64_t rows, width, k;
    double offset, gap;
  };
  for (const Case c : {Case{5003, 12, 5, 0, 0},
                       {3000, 12, 3, 1e4, 0},
                       {3000, 12, 3, 0, 1e4},
                       {3000, 2, 40, 1e4, 0},
                       {130, 12, 1, 0, 0}}) {
    INFO(c.rows, " x ", c.width, " at ", c.offset, " with a gap of ", c.gap);
    const auto place = [&](int64_t i, int64_t, double noise) {
      return c.offset + c.gap * (i % 7 < 3) + noise;
    };
    const Tensor x = generated(c.rows, c.width, f32, place), queries = generated(20, c.width, f32, place);
    const KNeighborsRegressor model = KNeighborsRegressor({.n_neighbors = c.k}).fit(x, Tensor(f32, {c.rows}));
    check_close(model.kneighbors(queries).distances, nearest_distances(x, queries, c.k));
    const Neighbors own = model.kneighbors(x.rows(c.rows - 20, c.rows));
    CHECK(own.indices.get(19 * c.k).as<int64_t>() == c.rows - 1);
    CHECK(own.distances.get(19 * c.k).as<double>() == 0);
  }
}

TEST_CASE("more tight clusters than a sample shows keep their neighbours") {
  constexpr int64_t count = 1000, rows = 7 * count;  // no two sampled rows share a cluster
  const Tensor centers =
      generated(count, 12, f64, [](int64_t, int64_t, double noise) { return 170 * noise; });
  // The rows of a cluster lie in different groups, and the rounding of a matmul cannot tell them apart.
  const auto place = [&](int64_t i, int64_t j, double noise) {
    return centers.get(i % count * 12 + j).as<double>() + noise / 100;
  };
  const Tensor x = generated(rows, 12, f32, place), queries = generated(40, 12, f32, place);
  const KNeighborsRegressor model = KNeighborsRegressor({.n_neighbors = 2}).fit(x, Tensor(f32, {rows}));
  check_close(model.kneighbors(queries).distances, nearest_distances(x, queries, 2));
  const Tensor labels = generated(rows, 1, i64, [](int64_t i, int64_t, double) { return i % count; });
  check_close(DBSCAN({.eps = 0.1}).fit_predict(x), labels.reshape({rows}), 0);
}

TEST_CASE("the memory of a search does not grow with the queries") {
  const auto noisy = [](int64_t, int64_t, double noise) { return noise; };
  const Tensor x = generated(4000, 12, f32, noisy), queries = generated(1100, 12, f32, noisy);
  const KNeighborsRegressor model = KNeighborsRegressor().fit(x, Tensor(f32, {4000}));
  const auto compiled = [&](int64_t rows) {
    Graph graph;
    graph.output("distances", model.kneighbors(graph.input("x", f32, {rows, 12})).values);
    return compile(graph);
  };
  const Executable few = compiled(1100);
  check_close(Context(few).run({queries})[0], nearest_distances(x, queries, 5));
  // A query and its results take about 100 bytes, and its distances to the groups 1,000.
  CHECK(compiled(101'100).statistics().arena_bytes < few.statistics().arena_bytes + size_t{100'000} * 200);
}

TEST_CASE("DBSCAN attaches border rows that each have many cores about them") {
  // The 20 rows at 0 are cores, and see the 20 on either side, which do not see each other.
  const Tensor x = generated(61, 1, f64, [](int64_t i, int64_t, double) { return i == 60 ? 9 : i % 3 - 1; });
  DBSCAN model({.eps = 1.5, .min_samples = 50});
  std::vector<double> labels(60, 0);
  labels.push_back(-1);
  check_close(model.fit_predict(x), labels, 0);
  CHECK(model.core_sample_indices().size() == 20);
}

/// Three clusters on a grid so coarse that f32 holds them exactly at the offset.
Dataset clusters(int64_t rows, DType dtype, double offset) {
  return {generated(rows, 12, dtype,
                    [&](int64_t i, int64_t j, double noise) {
                      return offset + (i % 3 == j % 3) + std::round(noise * 64) / 64;
                    }),
          generated(rows, 1, i64, [](int64_t i, int64_t, double) { return i % 3; })};
}

Tensor outcome(Estimator& model, const Dataset& data) {
  if (model.has(Method::predict_proba)) return model.fit(data.x, data.y).predict_proba(data.x.rows(0, 100));
  return model.has(Method::transform) && !model.has(Method::predict) ? model.fit_transform(data.x)
                                                                     : model.fit_predict(data.x, data.y);
}

TEST_CASE("moving f32 data far from the origin changes no result") {
  const Dataset near = clusters(600, f64, 0), far = clusters(600, f32, 10000);
  // The fitted centers are f32 too, and within 1/2000 of the true ones.
  for (Step step : std::vector<Step>{
           KMeans({.n_clusters = 3}), DBSCAN({.eps = 1.5}), MeanShift({.bandwidth = 2.5}),
           GaussianMixture({.n_components = 3}), PCA({.n_components = 2}), StandardScaler(),
           KernelPCA({.n_components = 2, .kernel = Kernel::rbf}), LogisticRegression({.C = 0.01})}) {
    INFO(step.name());
    const Tensor expected = outcome(step.estimator(), near);
    CHECK(std::ranges::max(expected.to_vector<double>()) > 0);
    check_close(outcome(step.estimator(), far), expected, 2e-3);
    CHECK(step.estimator().converged());
  }
  CHECK(silhouette_score(far.x, far.y) == doctest::Approx(silhouette_score(near.x, near.y)).epsilon(1e-9));
}

TEST_CASE("many blocks count each row once, and threads change no bit") {
  const Dataset once = clusters(1201, f64, 0);
  std::vector<int64_t> order(9 * 1201);
  for (size_t i = 0; i < order.size(); ++i) order[i] = i % 1201;
  const Dataset repeated{Table(once.x).take(order).values, Table(once.y).take(order).values};
  for (Step step : std::vector<Step>{Ridge(), LogisticRegression({.C = 0.01, .tol = 1e-10}), BernoulliNB(),
                                     KMeans({.n_clusters = 3, .init_centers = once.x.rows(0, 3)})}) {
    INFO(step.name());
    Estimator& model = step.estimator();
    const Method method = model.traits().methods.back();
    const Tensor queries = once.x.rows(0, 9);
    const Tensor expected = model.fit(once.x, once.y, Tensor::full({f64, {1201}}, 9)).call(method, queries);
    model.set_jit_options({.threads = 1});
    const Tensor alone = model.fit(repeated.x, repeated.y).call(method, queries);
    check_close(alone, expected, 1e-7);
    model.set_jit_options({.threads = 3});
    CHECK(identical(model.fit(repeated.x, repeated.y).call(method, queries), alone));
  }
  const KMeans model = KMeans({.n_clusters = 3}).fit(repeated.x);
  CHECK(identical(model.labels(), model.predict(repeated.x)));
}

TEST_CASE("a few principal components are those of all, also where eigenvalues repeat") {
  const Tensor graded =
      generated(400, 160, f64, [](int64_t, int64_t j, double noise) { return noise * std::pow(0.97, j); });
  // Each pair of columns has one variance, and no two columns are correlated.
  const Tensor paired = generated(320, 160, f64, [](int64_t i, int64_t j, double) {
    return (i / 2 == j) * (i % 2 * 2 - 1) * std::pow(0.8, j >> 1);
  });
  for (const Tensor& x : {graded, paired})
    check_close(PCA({.n_components = 6}).fit(x).explained_variance(),
                PCA().fit(x).explained_variance().rows(0, 6), 1e-10);
  check_close(PCA({.n_components = 6}).fit(graded).components(), PCA().fit(graded).components().rows(0, 6),
              1e-8);
  const Tensor wide = graded.rows(0, 10);
  PCA all;
  check_close(all.inverse_transform(all.fit_transform(wide)), wide, 1e-10);
}

TEST_CASE("the panels of a wide Gram matrix hold every pair of columns") {
  // Three directions are all that the data has, so they must restore it.
  for (const int64_t width : {259, 264}) {
    const Tensor x = generated(8000, width, f64, [](int64_t i, int64_t j, double) {
      return (i % 7) * (j % 11) + (i % 5) * (j % 13) + (i % 3) * (j % 17);
    });
    PCA model({.n_components = 3});
    check_close(model.inverse_transform(model.fit(x).transform(x.rows(0, 9))), x.rows(0, 9), 1e-10);
  }
}

TEST_CASE("t-SNE separates clusters in two and in three dimensions") {
  const Tensor x =
      generated(330, 10, f32, [](int64_t i, int64_t j, double noise) { return 4 * (i % 3 == j) + noise; });
  const Tensor y = clusters(330, f32, 0).y;
  for (const int64_t axes : {2, 3}) {
    TSNE model({.n_components = axes, .max_iter = 400});
    const Tensor embedding = model.fit_transform(x);
    CHECK(embedding.type() == TensorType{f32, {330, axes}});
    CHECK(silhouette_score(embedding, y) > 0.7);
    CHECK((model.kl_divergence() > 0 && model.kl_divergence() < 1));
  }
}

TEST_CASE("a GPU fits and predicts as the CPU does") {
  const Dataset data = clusters(200, f32, 0);
  const auto gpu =
      std::ranges::find_if(devices(), [](const Device& device) { return device.options.target != "cpu"; });
  if (gpu == devices().end()) return fmt::print("skipped: there is no GPU\n");
  for (Step step : std::vector<Step>{KMeans({.n_clusters = 3}), LogisticRegression({.tol = 1e-5}),
                                     KNeighborsClassifier()}) {
    INFO(step.name(), " on ", gpu->name);
    const Tensor expected = outcome(step.estimator(), data);
    step.estimator().set_jit_options({.compile = gpu->options});
    check_close(outcome(step.estimator(), data), expected, 1e-3);
  }
}

}  // namespace
}  // namespace weft::testing
