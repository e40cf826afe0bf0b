// Whole models, as a user writes them.

#include "networks.h"
#include "rows.h"
#include "weft/optim.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

/// Two correct networks in bf16 round at other places, in each of some tens of layers.
constexpr double tolerance = 0.05;

nn::Module::NamedVariables state_of(const nn::Module& model) {
  nn::Module::NamedVariables state = model.named_parameters();
  std::ranges::copy(model.named_buffers(), std::back_inserter(state));
  return state;
}

/// AdamW in mixed precision, for a model whose last axis has the scores of the classes.
Workload training(const nn::Layer& model, const Tensor& examples, const Tensor& labels) {
  const optim::AdamW optimizer(model.parameters(), {.lr = 1e-4});
  const auto step = jit([&](Value x, Value y) {
    const Value scores = model(x);
    const Value loss = nn::cross_entropy(reshape(scores, {-1, scores.shape(-1)}), flatten(y));
    optimizer.minimize(loss);
    return loss;
  });
  return {.graph = step.graph(examples, labels),
          .inputs = {examples, labels},
          .state = state_of(model),
          .mixed_precision = bf16,
          .trains = true};
}

Workload inference(const nn::Layer& model, const Tensor& examples) {
  model.eval();
  return {jit([&](Value x) { return model(x); }).graph(examples), {examples}, state_of(model)};
}

nn::Sequential resnet50(Scale scale) {
  return scale == Scale::full ? bottleneck_resnet({3, 4, 6, 3}, 64) : bottleneck_resnet({2, 1}, 8);
}

Tensor images(DType dtype, int64_t batch, Scale scale) {
  const int64_t side = scale == Scale::full ? 224 : 32;
  return random_variable(dtype, {scale == Scale::full ? batch : std::min<int64_t>(batch, 8), 3, side, side})
      .storage();
}

Workload gpt2_train(Scale scale) {
  const auto size =
      scale == Scale::full ? TransformerSize{50304, 1024, 12, 768} : TransformerSize{256, 32, 2, 128};
  const Shape batch{scale == Scale::full ? 16 : 2, size.tokens};
  const Tensor ids = random_integers(batch, size.vocabulary), next = random_integers(batch, size.vocabulary);
  return training(Gpt(size), ids, next);
}

Workload resnet50_train(Scale scale) {
  const Tensor batch = images(f32, 128, scale), labels = random_integers({batch.shape()[0]}, 1000);
  return training(resnet50(scale), batch, labels);
}

Workload resnet50_infer(int64_t batch, Scale scale) {
  const nn::DefaultDType narrow(bf16);
  const nn::Sequential model = resnet50(scale);
  for (const auto& [name, buffer] : model.named_buffers())
    if (name.ends_with("running_mean"))
      nn::init::uniform(buffer, -0.2, 0.2);
    else if (name.ends_with("running_var"))
      nn::init::uniform(buffer, 0.5, 1.5);
  return inference(model, images(bf16, batch, scale));
}

Workload bert_infer(int64_t batch, Scale scale) {
  const nn::DefaultDType narrow(bf16);
  const auto size =
      scale == Scale::full ? TransformerSize{30522, 128, 12, 768} : TransformerSize{256, 32, 2, 128};
  const Tensor ids = random_integers(
      {scale == Scale::full ? batch : std::min<int64_t>(batch, 2), size.tokens}, size.vocabulary);
  return inference(Bert(size), ids);
}

/// The token that fills half the cache.
Workload llama_decode(WeightType type, Scale scale) {
  const auto size =
      scale == Scale::full ? TransformerSize{128256, 2048, 16, 2048} : TransformerSize{256, 64, 2, 256};
  const Llama model(size, type);
  const Tensor token = random_integers({1}, size.vocabulary), position = Tensor::scalar(size.tokens / 2 - 1);
  return {.graph = jit([&](Value id, Value at) { return model(id, at); }).graph(token, position),
          .inputs = {token, position},
          .state = model.variables(),
          .fill = [model] { model.fill(); }};
}

}  // namespace

std::vector<Row> model_rows(Scale scale) {
  return {
      {"gpt2_train", [=] { return gpt2_train(scale); }, tolerance, 18},
      {"resnet50_train", [=] { return resnet50_train(scale); }, tolerance, 10},
      {"resnet50_infer",
       [=] { return resnet50_infer(64, scale); },
       tolerance,
       2,
       {capture_libraries, fuse_epilogues, pinned_staging, architecture}},
      {"resnet50_infer-b1",
       [=] { return resnet50_infer(1, scale); },
       tolerance,
       1,
       {capture_libraries, overlap_launches}},
      {"bert_infer",
       [=] { return bert_infer(64, scale); },
       tolerance,
       1.2,
       {capture_libraries, fuse_epilogues, architecture}},
      {"bert_infer-b1", [=] { return bert_infer(1, scale); }, tolerance, 1, {capture_libraries}},
      {"llama_decode-bf16", [=] { return llama_decode(WeightType::bf16, scale); }, tolerance, 3.5},
      {"llama_decode-int8", [=] { return llama_decode(WeightType::int8, scale); }, tolerance, 2.5},
      {"llama_decode-int4",
       [=] { return llama_decode(WeightType::int4, scale); },
       tolerance,
       2,
       {megakernel}},
  };
}

}  // namespace weft::bench
