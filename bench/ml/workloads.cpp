// weft's side of peer.py.

#include "workloads.h"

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
  const int64_t clusters = job.count("n_clusters");
  const ml::KMeans model({.n_clusters = clusters,
                          .init_centers = job.x.rows(0, clusters),
                          .max_iter = job.count("max_iter"),
                          .tol = 0});
  return fitting(job, model, {}, [](const auto& fitted) { return Tensor::scalar(fitted.inertia()); });
}

Run mixture(const Job& job) {
  const int64_t components = job.count("n_components");
  const bool is_full = job.text("covariance_type") == "full";
  const ml::GaussianMixture model(
      {.n_components = components,
       .covariance_type = is_full ? ml::CovarianceType::full : ml::CovarianceType::diag,
       .tol = 0,
       .reg_covar = job.number("reg_covar"),
       .max_iter = job.count("max_iter"),
       .init_params = ml::MixtureInit::random_from_data,
       .means_init = job.x.rows(0, components)});
  return fitting(job, model, {}, [&](const auto& fitted) { return Tensor::scalar(fitted.score(job.x_new)); });
}

Run pca(const Job& job) {
  return fitting(job, ml::PCA({.n_components = job.count("n_components")}), {},
                 [](const auto& model) { return model.explained_variance(); });
}

Run logistic(const Job& job) {
  return fitting(
      job, ml::LogisticRegression({.max_iter = job.count("max_iter")}), job.y, [&](const auto& model) {
        const auto loss = jit(
            [&](Value x, Value y) { return -mean(log(gather(model.predict_proba(x), 1, unsqueeze(y, 1)))); });
        return loss(job.x, job.y);
      });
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
  const auto score = std::make_shared<double>();
  return {[=, &job] { *score = ml::silhouette_score(job.x, job.y, {.threads = job.threads}); },
          [=] { return Tensor::scalar(*score); }};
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
      {"kmeans", kmeans},         {"mixture", mixture},     {"pca", pca},
      {"logistic", logistic},     {"neighbors", neighbors}, {"dbscan", dbscan},
      {"silhouette", silhouette}, {"forest", forest},       {"boosting", boosting},
      {"lightgbm", lightgbm}};
  if (!all.contains(workload)) fail("there is no workload '{}'", workload);
  return all.at(workload)(job);
}

}  // namespace weft::bench
