#include "stack.h"

#include <fmt/core.h>

#include <cmath>

#include "weft/nn/attention.h"

namespace weft::models {
namespace {

/// [batch, tokens, heads * depth] as [batch, heads, tokens, depth].
Value split_heads(const Value& x, int64_t depth) {
  return transpose(reshape(x, {x.shape(0), x.shape(1), -1, depth}), 1, 2);
}

class Attention : public nn::Module {
 public:
  Attention(Checkpoint& file, const std::string& prefix, const AttentionNames& names, const StackSpec& spec,
            size_t layer)
      : heads_{spec.heads, spec.shared_heads, spec.shared_heads},
        depth_(spec.depth),
        layer_(layer),
        dropout_(spec.dropout.weights),
        scale_(spec.scale.value_or(1 / std::sqrt(depth_)) /
               static_cast<double>(spec.scales_by_layer ? layer + 1 : 1)),
        inputs_(load_inputs(file, prefix, names, spec)),
        out_(child("out", Projection::load(file, prefix + names.out, spec.heads * depth_, spec.width,
                                           spec.bias.out, spec.is_transposed))) {
    if (names.query_norm.empty()) return;
    for (const auto& [own_name, name] :
         {std::pair{"query_norm", names.query_norm}, {"key_norm", names.key_norm}})
      head_norms_.push_back(child(own_name, Norm(file, prefix + name, depth_, spec.eps, spec.has_rms_norms)));
  }

  Value to_itself(const Value& x, const Pass& pass) const {
    const auto scope = enter(x);
    std::vector<Value> parts;
    if (inputs_.size() == 1)
      parts = split(split_heads(inputs_[0](x), depth_), heads_, 1);
    else if (pass.cached)  // where each launch counts, and the weights are not trained
      parts = split(split_heads(Projection::joined(inputs_, x), depth_), heads_, 1);
    else
      for (const Projection& input : inputs_) parts.push_back(split_heads(input(x), depth_));
    for (size_t i = 0; i < 2; ++i) {
      if (!head_norms_.empty()) parts[i] = head_norms_[i](parts[i]);
      if (pass.rotation) parts[i] = nn::rotate_pairs(parts[i], pass.rotation->first, pass.rotation->second);
    }
    const AttentionOptions options = completed(pass.self);
    return finish(pass.cached ? pass.cached(layer_, parts[0], {parts[1], parts[2]}, options)
                              : scaled_dot_product_attention(parts[0], parts[1], parts[2], options));
  }

  KeysAndValues memory(const Value& encoded) const {
    const auto scope = enter(encoded);
    return {split_heads(inputs_[1](encoded), depth_), split_heads(inputs_[2](encoded), depth_)};
  }

  Value to_memory(const Value& x, const Pass& pass) const {
    const auto scope = enter(x);
    const auto& [keys, values] = pass.memory.at(layer_);
    return finish(scaled_dot_product_attention(split_heads(inputs_[0](x), depth_), keys, values,
                                               completed(pass.cross)));
  }

 private:
  std::vector<Projection> load_inputs(Checkpoint& file, const std::string& prefix,
                                      const AttentionNames& names, const StackSpec& spec) {
    const auto load = [&](const char* own_name, const std::string& name, int64_t heads, bool has_bias) {
      return child(own_name, Projection::load(file, prefix + name, spec.width, heads * depth_, has_bias,
                                              spec.is_transposed));
    };
    if (names.key.empty())
      return {load("query_key_value", names.query, heads_[0] + 2 * heads_[1], spec.bias.query)};
    return {load("query", names.query, heads_[0], spec.bias.query),
            load("key", names.key, heads_[1], spec.bias.key),
            load("value", names.value, heads_[2], spec.bias.value)};
  }

  AttentionOptions completed(AttentionOptions options) const {
    options.scale = scale_;
    options.dropout = dropout_ > 0 && is_training() ? dropout_ : 0;
    return options;
  }

  Value finish(const Value& mixed) const { return out_(flatten(transpose(mixed, 1, 2), 2)); }

  std::vector<int64_t> heads_;  ///< of queries, keys and values
  int64_t depth_;
  size_t layer_;
  double dropout_, scale_;
  std::vector<Projection> inputs_;
  Projection out_;
  std::vector<Norm> head_norms_;  ///< none, or those of queries and keys
};

struct Mlp : nn::Layer {
  Mlp(Checkpoint& file, const std::string& prefix, const StackSpec& spec)
      : up(child("up", Projection::load(file, prefix + spec.mlp.up, spec.width, spec.inner, spec.bias.mlp,
                                        spec.is_transposed))),
        down(child("down", Projection::load(file, prefix + spec.mlp.down, spec.inner, spec.width,
                                            spec.bias.mlp, spec.is_transposed))),
        activation(spec.activation),
        drop(child("dropout", nn::Dropout(spec.dropout.activation))) {
    if (!spec.mlp.gate.empty())
      gate = child("gate",
                   Projection::load(file, prefix + spec.mlp.gate, spec.width, spec.inner, spec.bias.mlp));
  }

  Value forward(Value x) const override {
    const Value active = activation.forward(gate ? (*gate)(x) : up(x));
    return down(drop(gate ? active * up(x) : active));
  }

  Projection up, down;
  std::optional<Projection> gate;
  nn::Lambda activation;
  nn::Dropout drop;
};

}  // namespace

struct Stack::Block : nn::Module {
  Block(Checkpoint& file, const std::string& prefix, const StackSpec& spec, size_t layer)
      : attention_norm(norm("attention_norm", file, prefix + spec.self.norm, spec)),
        mlp_norm(norm("mlp_norm", file, prefix + spec.mlp.norm, spec)),
        attention(child("attention", Attention(file, prefix, spec.self, spec, layer))),
        mlp(child("mlp", Mlp(file, prefix, spec))),
        attention_drop(child("attention_dropout", nn::Dropout(spec.dropout.attention))),
        mlp_drop(child("mlp_dropout", nn::Dropout(spec.dropout.mlp))),
        norm_first(spec.norm_first) {
    if (!spec.cross.query.empty())
      cross.emplace(norm("cross_attention_norm", file, prefix + spec.cross.norm, spec),
                    child("cross_attention", Attention(file, prefix, spec.cross, spec, layer)));
  }

  Norm norm(const char* own_name, Checkpoint& file, const std::string& name, const StackSpec& spec) const {
    return child(own_name, Norm(file, name, spec.width, spec.eps, spec.has_rms_norms));
  }

  Value operator()(Value x, const Pass& pass) const {
    const auto scope = enter(x);
    const auto add = [&](const Norm& own_norm, const nn::Dropout& drop, const auto& block) {
      x = norm_first ? x + drop(block(own_norm(x))) : own_norm(x + drop(block(x)));
    };
    add(attention_norm, attention_drop, [&](const Value& y) { return attention.to_itself(y, pass); });
    if (cross)
      add(cross->first, attention_drop,
          [&, &other = cross->second](const Value& y) { return other.to_memory(y, pass); });
    add(mlp_norm, mlp_drop, [&](const Value& y) { return mlp(y); });
    return x;
  }

  Norm attention_norm, mlp_norm;
  Attention attention;
  Mlp mlp;
  std::optional<std::pair<Norm, Attention>> cross;
  nn::Dropout attention_drop, mlp_drop;
  bool norm_first;
};

std::optional<Operand> key_mask(const std::optional<Value>& attention_mask) {
  if (!attention_mask) return std::nullopt;
  return unsqueeze(unsqueeze(cast(*attention_mask, boolean), 1), 1);
}

Stack::Stack(Checkpoint& file, const StackSpec& spec) : Module("Stack"), spec(spec) {
  for (int64_t layer = 0; layer < spec.layers; ++layer)
    blocks_.push_back(std::make_shared<Block>(
        child(std::to_string(layer), Block(file, fmt::format("{}{}.", spec.prefix, layer), spec, layer))));
}

Value Stack::operator()(Value x, const Pass& pass) const {
  const auto scope = enter(x);
  for (const auto& block : blocks_) x = (*block)(x, pass);
  return x;
}

std::vector<KeysAndValues> Stack::memory(const Value& encoded) const {
  std::vector<KeysAndValues> all;
  for (const auto& block : blocks_)
    if (const auto& cross = block->cross) all.push_back(cross->second.memory(encoded));
  return all;
}

StackSpec bert_settings(const Json& config, double usual_dropout) {
  const int64_t width = config["hidden_size"].size();
  const double hidden = probability(config["hidden_dropout_prob"], usual_dropout);
  return {.layers = config["num_hidden_layers"].size(),
          .width = width,
          .inner = config["intermediate_size"].size(),
          .heads = config["num_attention_heads"].size(),
          .depth = depth_of(config["num_attention_heads"], width, "hidden_size"),
          .activation = activation(config["hidden_act"], "gelu"),
          .eps = config["layer_norm_eps"].positive(1e-12),
          .dropout = {.weights = probability(config["attention_probs_dropout_prob"], usual_dropout),
                      .attention = hidden,
                      .mlp = hidden}};
}

}  // namespace weft::models
