#include "models.h"

#include <fmt/core.h>

namespace weft::bench {
namespace {

struct Block : nn::Layer {
  Block(int64_t inputs, int64_t outputs)
      : first(child("first", convolution(inputs, outputs, 3, outputs / inputs))),
        second(child("second", convolution(outputs, outputs, 3))) {
    if (inputs != outputs) skip = child("skip", convolution(inputs, outputs, 1, 2));
  }
  Value forward(Value x) const override {
    const Value kept = skip(x);
    return relu(second(relu(first(x))) + kept);
  }

  nn::Sequential first, second, skip;
};

struct Embeddings : nn::Layer {
  nn::Embedding tokens = child("tokens", nn::Embedding(30522, 384));
  Variable positions = parameter("positions", Tensor(f32, {128, 384}));
  nn::LayerNorm norm = child("norm", nn::LayerNorm(384));
  Value forward(Value ids) const override { return norm(tokens(ids) + positions); }
};

struct LastOutput : nn::Layer {
  nn::LSTM lstm = child("lstm", nn::LSTM(128, 256));
  Value forward(Value x) const override { return select(lstm(x).state.h, 0, 0); }
};

}  // namespace

nn::Sequential convolution(int64_t inputs, int64_t outputs, int64_t size, int64_t stride) {
  nn::Sequential pair;
  pair.append("conv",
              nn::Conv2d(inputs, outputs, size, {.stride = stride, .padding = size / 2, .bias = false}));
  pair.append("norm", nn::BatchNorm2d(outputs));
  return pair;
}

nn::Sequential mlp() {
  return nn::Sequential(nn::Linear(784, 256), nn::ReLU(), nn::Linear(256, 64), nn::ReLU(),
                        nn::Linear(64, 10));
}

nn::Sequential resnet18(bool is_small) {
  nn::Sequential model;
  model.append("stem", is_small ? convolution(3, 64, 3) : convolution(3, 64, 7, 2));
  model.append(nn::ReLU());
  if (!is_small) model.append(nn::MaxPool2d(3, {.stride = 2, .padding = 1}));
  for (int block = 0; block < 8; ++block)
    model.append(fmt::format("block{}", block), Block(64 << (std::max(block - 1, 0) / 2), 64 << (block / 2)));
  model.append(nn::AdaptiveAvgPool2d(1));
  model.append(nn::Flatten());
  model.append("head", nn::Linear(512, is_small ? 10 : 1000));
  return model;
}

nn::Sequential small_cnn() {
  nn::Sequential model;
  model.append("first", convolution(1, 32, 3));
  model.append(nn::Sequential(nn::ReLU(), nn::MaxPool2d(2)));
  model.append("second", convolution(32, 64, 3));
  model.append(nn::Sequential(nn::ReLU(), nn::MaxPool2d(2), nn::Flatten()));
  model.append("head", nn::Linear(64 * 7 * 7, 10));
  return model;
}

nn::TransformerEncoderLayer encoder_layer(int64_t width, int64_t heads, const nn::Lambda& activation) {
  return {width,
          heads,
          {.dim_feedforward = 4 * width, .dropout = 0, .activation = activation, .batch_first = true}};
}

nn::Sequential minilm() {
  nn::Sequential model;
  model.append("embedding", Embeddings());
  for (int layer = 0; layer < 6; ++layer)
    model.append(fmt::format("layer{}", layer), encoder_layer(384, 12, nn::GELU()));
  return model;
}

nn::Sequential encoder() {
  nn::Sequential model;
  for (int layer = 0; layer < 4; ++layer)
    model.append(fmt::format("layer{}", layer), encoder_layer(256, 4, nn::ReLU()));
  model.append(nn::Lambda([](Value x) { return mean(x, 1); }));
  model.append("head", nn::Linear(256, 10));
  return model;
}

nn::Sequential lstm() {
  nn::Sequential model;
  model.append("recurrent", LastOutput());
  model.append("head", nn::Linear(256, 10));
  return model;
}

std::string array_name(std::string name) {
  const std::pair<std::string_view, std::string_view> replacements[] = {{"conv.weight", "weight"},
                                                                        {"norm.weight", "gamma"},
                                                                        {"norm.bias", "beta"},
                                                                        {"norm.running", "running"},
                                                                        {"norm1.weight", "norm1.gamma"},
                                                                        {"norm1.bias", "norm1.beta"},
                                                                        {"norm2.weight", "norm2.gamma"},
                                                                        {"norm2.bias", "norm2.beta"},
                                                                        {"self_attn.in_proj_", "qkv."},
                                                                        {"self_attn.out_proj", "out"},
                                                                        {"linear1", "up"},
                                                                        {"linear2", "down"},
                                                                        {"tokens.weight", "tokens"},
                                                                        {"recurrent.lstm", "lstm"}};
  for (const auto& [ours, theirs] : replacements)
    if (const size_t at = name.find(ours); at != std::string::npos) name.replace(at, ours.size(), theirs);
  // The MLP's "2.weight" is "w1".
  return name[1] == '.' ? fmt::format("{}{}", name[2], (name[0] - '0') / 2) : name;
}

void load_weights(const nn::Module& model, const TensorMap& arrays) {
  TensorMap weights;
  for (const auto& [name, tensor] : model.state().view())
    if (const auto found = arrays.find(array_name(name)); found != arrays.end())
      weights[name] = found->second;
  model.load_state_dict(weights);
}

}  // namespace weft::bench
