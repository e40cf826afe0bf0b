#include "networks.h"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "../models.h"
#include "weft/quantize.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

nn::Embedding embedding(int64_t count, int64_t width) {
  nn::Embedding table(count, width);
  nn::init::uniform(table.weight, -0.035, 0.035);  // GPT-2's and BERT's deviation of 0.02
  return table;
}

nn::ModuleList<nn::TransformerEncoderLayer> encoder_layers(const TransformerSize& size, Gelu gelu,
                                                           bool norm_first) {
  return {size.layers, [&] {
            return nn::TransformerEncoderLayer(size.width, size.width / head_width,
                                               {.dim_feedforward = 4 * size.width,
                                                .dropout = 0,
                                                .activation = nn::GELU(gelu),
                                                .batch_first = true,
                                                .norm_first = norm_first});
          }};
}

struct Bottleneck : nn::Layer {
  Bottleneck(int64_t inputs, int64_t width, int64_t stride)
      : reduce(child("reduce", convolution(inputs, width, 1))),
        spatial(child("spatial", convolution(width, width, 3, stride))),
        expand(child("expand", convolution(width, 4 * width, 1))),
        skip(child("skip",
                   inputs == 4 * width ? nn::Sequential() : convolution(inputs, 4 * width, 1, stride))) {
    // A small last scale, as is usual, keeps a new network's gradients from being mostly rounding.
    for (const auto& [name, parameter] : expand.named_parameters())
      if (name == "norm.weight") nn::init::constant(parameter, 0.25);
  }
  Value forward(Value x) const override {
    const Value kept = skip(x);
    return relu(expand(relu(spatial(relu(reduce(x))))) + kept);
  }

  nn::Sequential reduce, spatial, expand, skip;
};

Variable unfilled(const char* name, DType dtype, const Shape& shape) {
  return Variable::adopt(name, Tensor::uninitialized({dtype, shape}), {.trainable = false});
}

}  // namespace

Gpt::Gpt(const TransformerSize& size)
    : tokens_(child("tokens", embedding(size.vocabulary, size.width))),
      positions_(child("positions", embedding(size.tokens, size.width))),
      layers_(child("layers", encoder_layers(size, Gelu::tanh, /*norm_first=*/true))),
      norm_(child("norm", nn::LayerNorm(size.width))) {}

Value Gpt::forward(Value ids) const {
  Value x = tokens_(ids) + positions_.weight;
  for (const nn::TransformerEncoderLayer& layer : layers_) x = layer(x, {.is_causal = true});
  return nn::linear(norm_(x), tokens_.weight);
}

Bert::Bert(const TransformerSize& size)
    : tokens_(child("tokens", embedding(size.vocabulary, size.width))),
      positions_(child("positions", embedding(size.tokens, size.width))),
      norm_(child("norm", nn::LayerNorm(size.width))),
      layers_(child("layers", encoder_layers(size, Gelu::erf, /*norm_first=*/false))) {}

Value Bert::forward(Value ids) const {
  Value x = norm_(tokens_(ids) + positions_.weight);
  for (const nn::TransformerEncoderLayer& layer : layers_) x = layer(x);
  return mean(x, 1);
}

nn::Sequential bottleneck_resnet(const std::vector<int>& stages, int64_t width) {
  nn::Sequential model;
  model.append("stem", convolution(3, width, 7, 2));
  model.append(nn::Sequential(nn::ReLU(), nn::MaxPool2d(3, {.stride = 2, .padding = 1})));
  int64_t channels = width;
  for (size_t stage = 0; stage < stages.size(); ++stage)
    for (int block = 0; block < stages[stage]; ++block) {
      model.append(fmt::format("stage{}_{}", stage, block),
                   Bottleneck(channels, width << stage, stage > 0 && block == 0 ? 2 : 1));
      channels = 4 * width << stage;
    }
  model.append(nn::Sequential(nn::AdaptiveAvgPool2d(1), nn::Flatten()));
  model.append("head", nn::Linear(channels, 1000));
  for (const Variable& parameter : model.parameters())
    if (parameter.rank() == 4) nn::init::kaiming_uniform(parameter);
  return model;
}

StoredMatrix::StoredMatrix(int64_t rows, int64_t columns, WeightType type)
    : columns_(columns),
      weight_(type == WeightType::int4
                  ? unfilled("weight", u8, {rows, columns / 2})
                  : unfilled("weight", type == WeightType::int8 ? i8 : bf16, {rows, columns})) {
  if (type != WeightType::bf16)
    scales_ = unfilled("scales", bf16, {rows, type == WeightType::int4 ? columns / 32 : 1});
}

void StoredMatrix::list(const std::string& name, nn::Module::NamedVariables& all) const {
  all.emplace_back(name + ".weight", weight_);
  if (scales_) all.emplace_back(name + ".scales", *scales_);
}

Value StoredMatrix::values() const { return scales_ ? dequantize(weight_, *scales_) : Value(weight_); }

Value StoredMatrix::operator()(const Value& x) const {
  const Value weight = values();
  return cast(nn::linear(cast(x, weight.dtype()), weight), bf16);
}

Value StoredMatrix::rows(const Value& indices) const {
  return cast(index_select(values(), 0, indices), bf16);
}

void StoredMatrix::fill() const {
  const double bound = 1 / std::sqrt(columns_);
  if (!scales_) return nn::init::uniform(weight_, -bound, bound);
  // Scales of either sign keep the weights centred, although there is one more negative code than positive.
  const double largest_scale = bound / (weight_.dtype() == i8 ? 64 : 4);
  nn::init::uniform(*scales_, -largest_scale, largest_scale);
  const Tensor& codes = weight_.storage();
  std::generate_n(reinterpret_cast<uint64_t*>(codes.raw()), codes.bytes() / sizeof(uint64_t),
                  std::mt19937_64(scales_->storage().get(0).bits(f64)));
  weight_.touch();
}

Llama::Block::Block(const TransformerSize& size, WeightType type)
    : attention_norm(child("attention_norm", nn::RMSNorm(size.width, {.eps = 1e-5, .dtype = bf16}))),
      mlp_norm(child("mlp_norm", nn::RMSNorm(size.width, {.eps = 1e-5, .dtype = bf16}))),
      qkv(size.width + size.width / 2, size.width, type),
      out(size.width, size.width, type),
      gate_up(8 * size.width, size.width, type),
      down(size.width, 4 * size.width, type),
      cache(child("cache",
                  nn::KeyValueCache(size.width / head_width / 4, size.tokens, head_width, {.dtype = bf16}))) {
}

Value Llama::Block::operator()(Value x, const Value& position) const {
  const auto scope = enter(x);
  const int64_t heads = x.shape(-1) / head_width;
  const std::vector<Value> parts =
      split(reshape(qkv(attention_norm(x)), {-1, 1, head_width}), {heads, heads / 4, heads / 4});
  const Value query = nn::rope(parts[0], position), key = nn::rope(parts[1], position);
  x += out(reshape(cache.attend(query, key, parts[2], position), x.shape()));
  const std::vector<Value> halves = split(gate_up(mlp_norm(x)), 4 * x.shape(-1), -1);
  return x + down(silu(halves[0]) * halves[1]);
}

Llama::Llama(const TransformerSize& size, WeightType type)
    : tokens_(size.vocabulary, size.width, type),
      layers_(child("layers", nn::ModuleList<Block>(size.layers, [&] { return Block(size, type); }))),
      norm_(child("norm", nn::RMSNorm(size.width, {.eps = 1e-5, .dtype = bf16}))) {}

Value Llama::operator()(const Value& token, const Value& position) const {
  const auto scope = enter(token);
  Value x = tokens_.rows(token);
  for (const Block& block : layers_) x = block(x, position);
  return tokens_(norm_(x));
}

void Llama::fill() const {
  tokens_.fill();
  for (const Block& block : layers_) {
    for (const StoredMatrix* matrix : {&block.qkv, &block.out, &block.gate_up, &block.down}) matrix->fill();
    for (const Variable& past : {block.cache.keys, block.cache.values}) nn::init::uniform(past, -2, 2);
  }
}

nn::Module::NamedVariables Llama::variables() const {
  NamedVariables all = named_parameters();
  tokens_.list("tokens", all);
  for (int i = 0; const Block& block : layers_) {
    const std::string path = fmt::format("layers.{}.", i++);
    block.qkv.list(path + "qkv", all);
    block.out.list(path + "out", all);
    block.gate_up.list(path + "gate_up", all);
    block.down.list(path + "down", all);
    all.emplace_back(path + "keys", block.cache.keys);
    all.emplace_back(path + "values", block.cache.values);
  }
  return all;
}

}  // namespace weft::bench
