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
      {"forest", forest}, {"boosting", boosting}, {"lightgbm", lightgbm}};
  if (!all.contains(workload)) fail("there is no workload '{}'", workload);
  return all.at(workload)(job);
}

}  // namespace weft::bench
