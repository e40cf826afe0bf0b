// weft's side of peer.py.

#include "workloads.h"

#include <numeric>

#include "weft/ml.h"
#include "weft/onnx.h"
#include "weft/runtime/fail.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

/// The work is `fit`, and `result` takes the fitted model.
template <class Model, class Result>
Run fitting(const Job& job, const Model& unfitted, const Tensor& y, Result result) {
  const auto model = std::make_shared<Model>(unfitted);
  model->set_jit_options({.threads = job.threads});
  return {[=, &job] { model->fit(job.x, y); }, [=] { return result(*model); }};
}

Run kmeans(const Job& job) {
  const int64_t count = job.count("n_clusters");
  const ml::KMeans model({.n_clusters = count,
                          .init_centers = job.x.rows(0, count),
                          .max_iter = job.count("max_iter"),
                          .tol = 0});
  return fitting(job, model, {}, [](const auto& fitted) { return Tensor::scalar(fitted.inertia()); });
}

Run mixture(const Job& job) {
  const int64_t count = job.count("n_components"), width = job.x.shape()[1];
  const bool is_full = job.text("covariance_type") == "full";
  const Tensor precisions(f32, is_full ? Shape{count, width, width} : Shape{count, width});
  for (int64_t i = 0; i < count * width; ++i) precisions.set(is_full ? i * width + i % width : i, 1);
  const ml::GaussianMixture model(
      {.n_components = count,
       .covariance_type = is_full ? ml::CovarianceType::full : ml::CovarianceType::diag,
       .tol = 0,
       .reg_covar = job.number("reg_covar"),
       .max_iter = job.count("max_iter"),
       .weights_init = Tensor::full({f64, {count}}, 1.0 / count),
       .means_init = job.x.rows(0, count),
       .precisions_init = precisions});
  return fitting(job, model, {}, [&](const auto& fitted) { return Tensor::scalar(fitted.score(job.x_new)); });
}

Run pca(const Job& job) {
  return fitting(job, ml::PCA({.n_components = job.count("n_components")}), {},
                 [](const auto& model) { return model.explained_variance(); });
}

Run logistic(const Job& job) {
  return fitting(job, ml::LogisticRegression({.max_iter = job.count("max_iter")}), job.y,
                 [&](const auto& model) {
                   const Tensor probabilities = model.predict_proba(job.x);
                   return evaluate([&] { return -mean(log(gather(probabilities, 1, unsqueeze(job.y, 1)))); });
                 });
}

Run forest(const Job& job) {
  return fitting(job, ml::RandomForestClassifier({.n_estimators = job.count("n_estimators")}), job.y,
                 [&](const auto& model) { return Tensor::scalar(model.score(job.x_new, job.y_new)); });
}

Run boosting(const Job& job) {
  const Tensor parity = job.y.clone();
  for (int64_t& label : parity.span<int64_t>()) label %= 2;
  return fitting(job, ml::GradientBoostingClassifier({.n_estimators = job.count("n_estimators")}), parity,
                 [](const auto& model) { return Tensor::from(model.train_score()); });
}

Run histogram(const Job& job) {
  const int64_t depth = job.count("max_depth");
  std::vector<int64_t> categorical(job.count("categorical"));
  std::iota(categorical.begin(), categorical.end(), 0);
  const ml::HistGradientBoostingOptions options{.max_iter = job.count("max_iter"),
                                                .max_leaf_nodes = job.count("max_leaf_nodes"),
                                                .max_depth = depth > 0 ? std::optional(depth) : std::nullopt,
                                                .categorical_features = categorical,
                                                .early_stopping = false};
  const auto score = [&](const auto& model) { return Tensor::scalar(model.score(job.x_new, job.y_new)); };
  return job.y.dtype() == i64 ? fitting(job, ml::HistGradientBoostingClassifier(options), job.y, score)
                              : fitting(job, ml::HistGradientBoostingRegressor(options), job.y, score);
}

Run neighbors(const Job& job) {
  const auto distances = std::make_shared<Tensor>();
  const auto work = [=, &job] {
    ml::KNeighborsClassifier model({.n_neighbors = job.count("n_neighbors")});
    model.set_jit_options({.threads = job.threads});
    *distances = model.fit(job.x, job.y).kneighbors(job.x_new.rows(0, job.count("queries"))).distances;
  };
  return {work, [=] { return *distances; }};
}

Run dbscan(const Job& job) {
  return fitting(job, ml::DBSCAN({.eps = job.number("eps")}), {},
                 [](const auto& model) { return model.labels(); });
}

Run silhouette(const Job& job) {
  const auto scores = std::make_shared<Tensor>();
  return {[=, &job] { *scores = ml::silhouette_samples(job.x, job.y, {.threads = job.threads}); },
          [=] { return *scores; }};
}

/// As for the peers, the model is loaded and has run before.
Run lightgbm(const Job& job) {
  const auto model = onnx::Model::load(job.folder / "model.onnx");
  const Graph graph = model.graph({.shapes = {{"x", job.x.shape()}}, .outputs = {"probabilities"}});
  const auto context = std::make_shared<Context>(compile(graph), ContextOptions{.threads = job.threads});
  const auto probabilities = std::make_shared<Tensor>(context->run({job.x})[0]);
  return {[=, &job] { *probabilities = context->run({job.x})[0]; },
          [=] { return evaluate([&] { return select(*probabilities, 1, 1); }); }};
}

}  // namespace

Run prepare(const std::string& workload, const Job& job) {
  const std::map<std::string, Run (*)(const Job&)> all{
      {"kmeans", kmeans},       {"mixture", mixture},    {"pca", pca},
      {"logistic", logistic},   {"forest", forest},      {"boosting", boosting},
      {"neighbors", neighbors}, {"dbscan", dbscan},      {"silhouette", silhouette},
      {"lightgbm", lightgbm},   {"histogram", histogram}};
  if (!all.contains(workload)) fail("there is no workload '{}'", workload);
  return all.at(workload)(job);
}

}  // namespace weft::bench
