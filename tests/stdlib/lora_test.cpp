#include "frontend/expect.h"
#include "weft/nn.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("LoRA adds a scaled product of low rank to a Linear, trains only that, and merges it") {
  const nn::Linear layer(6, 4);
  const Tensor x = noise({3, 6}, 1), weight = layer.weight.value();
  const auto run = jit([&](Value v) { return layer(v); });
  const Tensor before = run(x);
  const nn::LoRA lora(layer, {.rank = 2, .alpha = 6});
  check_values(run(x), before, 0);

  const optim::SGD optimizer(layer.parameters(), {.lr = 0.1});
  const auto step = jit([&](Value v) { optimizer.minimize(sum(layer(v))); });
  step(x);
  step(x);
  check_values(layer.weight.value(), weight, 0);
  const TensorMap state = lora.state().read();
  CHECK(layer.state_dict().contains("lora.a"));
  const Tensor update = evaluate([&] { return matmul(state.at("lora.b"), state.at("lora.a")) * 3; }),
               adapted = run(x);
  CHECK(std::abs(update.span<float>()[0]) > 1e-3);
  check_values(adapted, evaluate([&] { return matmul(x, transpose(update)) + before; }), 1e-5);

  lora.merge();
  CHECK(layer.parameters().size() == 2);
  check_values(run(x), adapted, 1e-5);
  check_error("merged already", [&] { lora.merge(); });
}

TEST_CASE("LoRA finds its targets within any module, and follows their mode") {
  const nn::TransformerEncoder encoder(
      nn::TransformerEncoderLayer(8, 2, {.dim_feedforward = 4, .dropout = 0}), 2);
  encoder.eval();
  check_error("no linear layer is named 'linear3'",
              [&] { nn::LoRA(encoder, {.targets = {"linear1", "linear3"}}); });
  CHECK(encoder.parameters()[0].trainable());
  const nn::LoRA lora(encoder, {.dropout = 0.5, .targets = {"linear1", "1.self_attn.out_proj"}});
  CHECK(lora.parameters().size() == 6);
  for (const Variable& each : lora.parameters()) nn::init::normal(each);
  const auto run = jit([&](Value x) { return encoder(x); });
  const Tensor x = noise({5, 8}, 1);
  check_values(run(x), run(x), 0);
  encoder.train();
  CHECK(run(x).to_vector<float>() != run(x).to_vector<float>());
  check_error("has an adapter already", [&] { const nn::LoRA again(encoder); });
}

TEST_CASE("LoRA leaves a tied weight alone") {
  const nn::Embedding table(5, 4);
  const nn::Sequential model(table, nn::Linear(4, 4), nn::Linear(table.weight));
  CHECK(nn::LoRA(model).parameters().size() == 2);
  const nn::LoRA head(model, {.targets = {"2"}});
  check_error("is tied to another", [&] { head.merge(); });
}

TEST_CASE("LoRA rounds an update into a narrow weight only when asked to") {
  const nn::DefaultDType narrow(bf16);
  const nn::Linear layer(1, 2, {.bias = false});
  nn::init::ones(layer.weight);
  const nn::LoRA lora(layer, {.rank = 1, .alpha = 1});
  lora.state().load({{"lora.a", Tensor::full({f32, {1, 1}}, 1)},
                     {"lora.b", Tensor::from<float>({0.5, 0.001}).reshape({2, 1})}});
  check_error("is bf16, which would round small updates away", [&] { lora.merge(); });
  check_values(layer.weight.value(), {1, 1}, 0);
  lora.merge({.round = true});
  check_values(layer.weight.value(), {1.5, 1}, 0);
}
