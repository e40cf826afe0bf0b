#include <fmt/core.h>
#include <weft/nn.h>

#include <cmath>

#include "generate/models/checkpoint.h"
#include "generate/models/language_model.h"

namespace example {
using namespace weft;

namespace {

struct Config {
  Config(const Json& json, const ModelOptions& options)
      : vocabulary(json["vocab_size"].size()),
        positions(json["n_positions"].size(1024)),
        layers(json["n_layer"].size()),
        width(json["n_embd"].size()),
        inner(json["n_inner"].size(4 * width)),
        heads(json["n_head"].size()),
        depth(width / heads),
        capacity(capacity_for(options, json, positions, layers)),
        cache(options.cache),
        eps(json["layer_norm_epsilon"].positive(1e-5)),
        scale(json["scale_attn_weights"].flag(true) ? 1 / std::sqrt(depth) : 1),
        scales_by_layer(json["scale_attn_by_inverse_layer_idx"].flag(false)),
        is_tied(json["tie_word_embeddings"].flag(true)),
        act(activation(json["activation_function"], "gelu_new")) {
    if (width % heads != 0) json["n_head"].fail(fmt::format("{} does not divide n_embd, {}", heads, width));
  }

  int64_t vocabulary, positions, layers, width, inner, heads, depth, capacity;
  DType cache;
  double eps, scale;
  bool scales_by_layer, is_tied;
  nn::Lambda act;
};

/// A linear layer whose weight is [inputs, outputs], as GPT-2 saves it.
struct Projection : nn::Layer {
  Projection(Checkpoint& file, const std::string& name, int64_t inputs, int64_t outputs)
      : weight(parameter("weight", file.variable(name + ".weight", {inputs, outputs}))),
        bias(parameter("bias", file.variable(name + ".bias", {outputs}))) {}

  Value forward(Value x) const override { return matmul(x, weight) + bias; }

  Variable weight, bias;
};

nn::LayerNorm layer_norm(Checkpoint& file, const std::string& name, const Config& config) {
  return file.loaded(name, nn::LayerNorm(config.width, {.eps = config.eps}));
}

struct Block : nn::Module {
  Block(Checkpoint& file, const std::string& name, const Config& config, int64_t layer)
      : attention_norm(child("ln_1", layer_norm(file, name + "ln_1", config))),
        mlp_norm(child("ln_2", layer_norm(file, name + "ln_2", config))),
        qkv(child("qkv", Projection(file, name + "attn.c_attn", config.width, 3 * config.width))),
        out(child("out", Projection(file, name + "attn.c_proj", config.width, config.width))),
        up(child("up", Projection(file, name + "mlp.c_fc", config.width, config.inner))),
        down(child("down", Projection(file, name + "mlp.c_proj", config.inner, config.width))),
        cache(child("cache",
                    nn::KeyValueCache(config.heads, config.capacity, config.depth, {.dtype = config.cache}))),
        act(config.act),
        depth(config.depth),
        scale(config.scales_by_layer ? config.scale / (layer + 1) : config.scale) {}

  Value operator()(Value x, const Value& position) const {
    const auto scope = enter(x);
    const Value heads = split_heads(qkv(attention_norm(x)), depth);
    const std::vector<Value> parts = split(heads, heads.shape(0) / 3);
    x += out(join_heads(cache.attend(parts[0], parts[1], parts[2], position, scale)));
    return x + down(act.forward(up(mlp_norm(x))));
  }

  nn::LayerNorm attention_norm, mlp_norm;
  Projection qkv, out, up, down;
  nn::KeyValueCache cache;
  nn::Lambda act;
  int64_t depth;
  double scale;
};

struct Gpt2 : LanguageModel {
  Gpt2(Checkpoint& file, const Config& config)
      : tokens(child("wte", nn::Embedding(file.embedding("wte.weight", {config.vocabulary, config.width},
                                                         config.is_tied)))),
        positions(child("wpe", nn::Embedding(file.variable("wpe.weight", {config.positions, config.width})))),
        norm(child("ln_f", layer_norm(file, "ln_f", config))),
        head(child("lm_head", file.head(tokens.weight, config.is_tied))) {
    capacity = config.capacity;
    for (int64_t i = 0; i < config.layers; ++i)
      blocks.append(Block(file, fmt::format("h.{}.", i), config, i));
  }

  Value states(const Value& ids, const Value& position) const override {
    // It is for the caches to report a position past the capacity.
    Value x = tokens(ids) + positions(clip(position + arange(ids.shape(0)), 0, capacity - 1));
    for (const Block& block : blocks) x = block(x, position);
    return norm(x);
  }

  Value logits(const Value& states) const override { return head(states); }

  nn::Embedding tokens, positions;
  nn::ModuleList<Block> blocks = child("h", nn::ModuleList<Block>());
  nn::LayerNorm norm;
  nn::Linear head;
};

}  // namespace

std::unique_ptr<LanguageModel> load_gpt2(const std::filesystem::path& folder, const Json& config,
                                         const ModelOptions& options) {
  const Config sizes(config, options);
  Checkpoint file(folder, "transformer.");
  auto model = std::make_unique<Gpt2>(file, sizes);
  file.expect_all_taken({".attn.bias", ".attn.masked_bias"});  // the causal mask of old checkpoints
  return model;
}

}  // namespace example
