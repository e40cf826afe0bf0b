#pragma once

// What is done with each stored sample: when it is made, to record the results, and in every later test. A
// change here must leave those results as they are.

#include "weft/checkpoint.h"
#include "weft/data.h"
#include "weft/ml.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/weft.h"

namespace weft::testing {

/// Two calls of "step", whose state shows in the second, and then "predict".
inline TensorMap use_program(const Executable& executable, const Tensor& x, const Tensor& y) {
  Context context(executable);
  TensorMap results;
  for (const std::string call : {"step", "step again", "predict"}) {
    const std::vector<Tensor> outputs = call == "predict" ? context.run(call, {x.rows(0, 7)})
                                                          : context.run("step", {x.rows(0, 8), y.rows(0, 8)});
    for (size_t i = 0; i < outputs.size(); ++i) results[call + "." + std::to_string(i)] = outputs[i];
  }
  return results;
}

/// A call that is shorter than the bound.
inline TensorMap use_bounded(const Executable& executable, const Tensor& x) {
  const std::vector<Tensor> outputs = Context(executable).run({x.rows(0, 5)});
  return {{"derived", outputs.at(0)}, {"data", outputs.at(1)}};
}

/// Every method, and the score of an estimator that has one.
inline TensorMap use_estimator(const ml::Estimator& estimator, const Tensor& x, const Tensor& y) {
  const Tensor rows = (estimator.traits().takes_vector ? y : x).rows(0, 5);
  TensorMap results{{"features", Tensor::scalar(estimator.n_features_in())}};
  for (const ml::Method method : estimator.traits().methods)
    results[std::string(name_of(method))] =
        estimator.call(method, method == ml::Method::inverse_transform ? estimator.transform(rows) : rows);
  if (const auto* clusterer = dynamic_cast<const ml::Clusterer*>(&estimator))
    results["labels"] = clusterer->labels();
  if (const auto* tsne = dynamic_cast<const ml::TSNE*>(&estimator)) results["embedding"] = tsne->embedding();
  return results;
}

/// A run with every kind of state that a checkpoint holds.
class Training {
 public:
  Training(const Tensor& x, const Tensor& y)
      : loader_(data::Dataset{x, y}, {.batch_size = 8, .shuffle = true, .seed = 3}) {
    for (const optim::Rule& each :
         {rule(optim::SGDOptions{.momentum = 0.9}), rule(optim::AdamWOptions{.amsgrad = true}),
          rule(optim::NAdamOptions()), rule(optim::RAdamOptions()), rule(optim::AdamaxOptions()),
          rule(optim::RMSpropOptions{.momentum = 0.5, .centered = true}), rule(optim::AdagradOptions()),
          rule(optim::AdadeltaOptions()), rule(optim::RpropOptions())}) {
      const nn::Linear layer(3, 3, {.bias = false});
      model_.append(layer);
      optimizer_.add_group(layer.parameters(), each);
    }
  }

  Checkpoint checkpoint(const std::filesystem::path& path) const {
    return {path,
            {{"model", model_},
             {"optimizer", optimizer_},
             {"schedule", schedule_},
             {"plateau", plateau_},
             {"loader", loader_},
             {"lbfgs", lbfgs_}}};
  }

  /// Trains for one pass, and returns the state after it.
  TensorMap pass() const {
    const auto step = jit([&](Value x, Value y) {
      const Value loss = nn::cross_entropy(model_(x), y);
      optimizer_.minimize(loss);
      return loss;
    });
    for (auto [x, y] : loader_) plateau_.step(step(x, y).item<double>());
    schedule_.step();
    return State{{"model", model_}, {"optimizer", optimizer_}, {"schedule", schedule_}, {"loader", loader_}}
        .read();
  }

 private:
  nn::Sequential model_{nn::Linear(4, 3, {.bias = false}), nn::BatchNorm1d(3), nn::Dropout(0.25)};
  optim::Optimizer optimizer_{model_.parameters(),
                              rule(optim::AdamOptions()),
                              {.loss_scaling = optim::LossScaling{.initial = 4}, .accumulate = 2}};
  optim::StepLR schedule_{optimizer_, 2};
  optim::ReduceLROnPlateau plateau_{optimizer_};
  optim::LBFGS lbfgs_{model_.parameters(), {.history_size = 2}};
  data::DataLoader loader_;
};

}  // namespace weft::testing
