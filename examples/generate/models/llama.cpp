#include <fmt/core.h>
#include <weft/nn.h>

#include "generate/models/checkpoint.h"
#include "generate/models/language_model.h"
#include "generate/models/rotary.h"

namespace example {
using namespace weft;

namespace {

struct Config {
  Config(const Json& json, const ModelOptions& options)
      : family(json["model_type"].text()),
        vocabulary(json["vocab_size"].size()),
        positions(json["max_position_embeddings"].size(2048)),
        layers(json["num_hidden_layers"].size()),
        width(json["hidden_size"].size()),
        inner(json["intermediate_size"].size()),
        heads(json["num_attention_heads"].size()),
        shared_heads(json["num_key_value_heads"].size(heads)),
        depth(json["head_dim"].size(family == "qwen3" ? 128 : width / heads)),
        cache(options.cache),
        eps(json["rms_norm_eps"].positive(1e-6)),
        out_bias((family == "llama" || family == "qwen3") && json["attention_bias"].flag(false)),
        qkv_bias(out_bias || family == "qwen2"),
        mlp_bias(family == "llama" && json["mlp_bias"].flag(false)),
        is_tied(json["tie_word_embeddings"].flag(false)),
        act(activation(json["hidden_act"], "silu")),
        rotary(read_rotary(json, depth, positions)),
        capacity(capacity_for(options, json, rotary.positions, layers)) {
    if (heads % shared_heads != 0)
      json["num_key_value_heads"].fail(fmt::format("{} does not divide the {} heads", shared_heads, heads));
    if (depth == 0 || depth % 2 != 0)
      json.fail(fmt::format("expected heads of an even depth, found {}", depth));
  }

  std::string family;
  int64_t vocabulary, positions, layers, width, inner, heads, shared_heads, depth;
  DType cache;
  double eps;
  bool out_bias, qkv_bias, mlp_bias, is_tied;
  nn::Lambda act;
  Rotary rotary;
  int64_t capacity;
};

/// Where the tokens of a run lie: the first one's position, and how each turns, as [tokens, depth / 2].
struct Place {
  Value position, cosines, sines;
};

nn::RMSNorm rms_norm(Checkpoint& file, const std::string& name, int64_t width, const Config& config) {
  return file.loaded(name, nn::RMSNorm(width, {.eps = config.eps}));
}

struct Attention : nn::Module {
  Attention(Checkpoint& file, const std::string& name, const Config& config)
      : heads{config.heads, config.shared_heads, config.shared_heads},
        depth(config.depth),
        qkv(child("qkv_proj", file.linear({{name + "q_proj", heads[0] * depth},
                                           {name + "k_proj", heads[1] * depth},
                                           {name + "v_proj", heads[2] * depth}},
                                          config.width, config.qkv_bias))),
        out(child("o_proj",
                  file.linear({{name + "o_proj", config.width}}, heads[0] * depth, config.out_bias))),
        cache(child("cache", nn::KeyValueCache(heads[1], config.capacity, depth, {.dtype = config.cache}))) {
    if (config.family != "qwen3") return;
    for (const char* norm : {"q_norm", "k_norm"})
      head_norms.push_back(child(norm, rms_norm(file, name + norm, depth, config)));
  }

  Value operator()(const Value& x, const Place& place) const {
    const auto scope = enter(x);
    const std::vector<Value> parts = split(split_heads(qkv(x), depth), heads);
    const auto turned = [&](size_t i) {
      return nn::rotate_pairs(head_norms.empty() ? parts[i] : head_norms[i](parts[i]), place.cosines,
                              place.sines);
    };
    const Value query = turned(0), key = turned(1);
    return out(join_heads(cache.attend(query, key, parts[2], place.position)));
  }

  /// Of queries, keys and values.
  std::vector<int64_t> heads;
  int64_t depth;
  nn::Linear qkv, out;
  nn::KeyValueCache cache;
  /// None, or those of queries and keys.
  std::vector<nn::RMSNorm> head_norms;
};

struct GatedMlp : nn::Layer {
  GatedMlp(Checkpoint& file, const std::string& name, const Config& config)
      : gate(child("gate_proj",
                   file.linear({{name + "gate_proj", config.inner}}, config.width, config.mlp_bias))),
        up(child("up_proj", file.linear({{name + "up_proj", config.inner}}, config.width, config.mlp_bias))),
        down(child("down_proj",
                   file.linear({{name + "down_proj", config.width}}, config.inner, config.mlp_bias))),
        act(config.act) {}

  Value forward(Value x) const override {
    const Value gates = act.forward(gate(x));
    return down(gates * up(x));
  }

  nn::Linear gate, up, down;
  nn::Lambda act;
};

struct Block : nn::Module {
  Block(Checkpoint& file, const std::string& name, const Config& config)
      : attention_norm(
            child("input_layernorm", rms_norm(file, name + "input_layernorm", config.width, config))),
        mlp_norm(child("post_attention_layernorm",
                       rms_norm(file, name + "post_attention_layernorm", config.width, config))),
        attention(child("self_attn", Attention(file, name + "self_attn.", config))),
        mlp(child("mlp", GatedMlp(file, name + "mlp.", config))) {}

  Value operator()(Value x, const Place& place) const {
    const auto scope = enter(x);
    x += attention(attention_norm(x), place);
    return x + mlp(mlp_norm(x));
  }

  nn::RMSNorm attention_norm, mlp_norm;
  Attention attention;
  GatedMlp mlp;
};

struct Llama : LanguageModel {
  Llama(Checkpoint& file, const Config& config)
      : tokens(child("embed_tokens",
                     nn::Embedding(file.embedding("embed_tokens.weight", {config.vocabulary, config.width},
                                                  config.is_tied)))),
        norm(child("norm", rms_norm(file, "norm", config.width, config))),
        head(child("lm_head", file.head(tokens.weight, config.is_tied))),
        rotary(config.rotary) {
    capacity = config.capacity;
    for (int64_t i = 0; i < config.layers; ++i)
      blocks.append(Block(file, fmt::format("layers.{}.", i), config));
  }

  Value states(const Value& ids, const Value& position) const override {
    const Value positions = cast(position + arange(ids.shape(0)), f32);
    const Value angles = unsqueeze(positions, -1) * Tensor::from(rotary.frequencies);
    const Place place{position, cos(angles) * rotary.amplitude, sin(angles) * rotary.amplitude};
    Value x = tokens(ids);
    for (const Block& block : blocks) x = block(x, place);
    return norm(x);
  }

  Value logits(const Value& states) const override { return head(states); }

  nn::Embedding tokens;
  nn::ModuleList<Block> blocks = child("layers", nn::ModuleList<Block>());
  nn::RMSNorm norm;
  nn::Linear head;
  Rotary rotary;
};

}  // namespace

std::unique_ptr<LanguageModel> load_llama(const std::filesystem::path& folder, const Json& config,
                                          const ModelOptions& options) {
  const Config sizes(config, options);
  Checkpoint file(folder, "model.");
  auto model = std::make_unique<Llama>(file, sizes);
  file.expect_all_taken({"rotary_emb.inv_freq"});  // old checkpoints hold what config.json gives
  return model;
}

}  // namespace example
