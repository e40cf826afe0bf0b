#include <cmath>

#include "models/family.h"

namespace weft::models {
namespace {

StackSpec stack_of(const Json& config, bool is_decoder) {
  const Json kind = config["feed_forward_proj"];
  const std::string name = kind.text("relu");
  const bool is_gated = name.starts_with("gated-");
  const std::string function = name == "gated-gelu" ? "gelu_new" : name.substr(is_gated ? 6 : 0);
  if (function != "relu" && function != "gelu" && function != "gelu_new" && function != "silu")
    kind.refuse("relu, gelu or silu, with or without gated-");
  const auto attention = [](const std::string& layer, const std::string& part) {
    return AttentionNames{layer + "layer_norm", layer + part + ".q", layer + part + ".k", layer + part + ".v",
                          layer + part + ".o"};
  };
  const std::string mlp = is_decoder ? "layer.2." : "layer.1.", dense = mlp + "DenseReluDense.";
  const int64_t layers = config["num_layers"].size();
  const double dropout = probability(config["dropout_rate"], 0.1);
  return {.prefix = is_decoder ? "decoder.block." : "encoder.block.",
          .self = attention("layer.0.", "SelfAttention"),
          .cross = is_decoder ? attention("layer.1.", "EncDecAttention") : AttentionNames(),
          .mlp = {mlp + "layer_norm", is_gated ? dense + "wi_0" : "", dense + (is_gated ? "wi_1" : "wi"),
                  dense + "wo"},
          .layers = is_decoder ? config["num_decoder_layers"].size(layers) : layers,
          .width = config["d_model"].size(),
          .inner = config["d_ff"].size(),
          .heads = config["num_heads"].size(),
          .depth = config["d_kv"].size(),
          .activation = activation(config["dense_act_fn"], function),
          .eps = config["layer_norm_epsilon"].positive(1e-6),
          .has_rms_norms = true,
          .bias = {false, false, false, false, false},
          .dropout = {dropout, dropout, dropout, dropout},
          .scale = 1};
}

/// The bucket of each distance from a query to a key, from `-reach` to `reach`. The nearer half of the
/// buckets have one distance each, and the others grow geometrically. An encoder has buckets for both
/// directions.
Tensor buckets_of(const Json& config, int64_t count, bool is_decoder) {
  const Json limit = config["relative_attention_max_distance"];
  const int64_t reach = limit.size(128), each_way = is_decoder ? count : count / 2, exact = each_way / 2;
  if (exact == 0 || reach <= exact)
    limit.fail("expected more than half of the buckets for one direction, and at least 2 of those");
  std::vector<int64_t> buckets;
  for (int64_t offset = -reach; offset <= reach; ++offset) {
    const int64_t distance = is_decoder ? std::max<int64_t>(-offset, 0) : std::abs(offset);
    // In f32, as `transformers` rounds at the edges of the buckets.
    const float share = std::log(static_cast<float>(std::max(distance, exact)) / static_cast<float>(exact)) /
                        static_cast<float>(std::log(static_cast<double>(reach) / static_cast<double>(exact)));
    const int64_t far =
        std::min(exact + static_cast<int64_t>(share * static_cast<float>(each_way - exact)), each_way - 1);
    buckets.push_back((distance < exact ? distance : far) + (!is_decoder && offset > 0 ? each_way : 0));
  }
  return Tensor::from(buckets);
}

/// The encoder or the decoder.
struct Half : nn::Module {
  Half(const Request& request, bool is_decoder)
      : stack(child("layers", Stack(request.file, stack_of(request.config, is_decoder)))),
        norm(child("norm",
                   Norm(request.file, is_decoder ? "decoder.final_layer_norm" : "encoder.final_layer_norm",
                        stack.spec.width, stack.spec.eps, /*is_rms=*/true))),
        drop(child("dropout", nn::Dropout(stack.spec.dropout.mlp))),
        biases(own("position_bias",
                   request.file.floats(
                       stack.spec.prefix + "0.layer.0.SelfAttention.relative_attention_bias.weight",
                       {request.config["relative_attention_num_buckets"].size(32), stack.spec.heads}))),
        buckets(buckets_of(request.config, biases.shape()[0], is_decoder)) {}

  Value operator()(const Value& x, const Value& places, int64_t keys, Pass pass) const {
    const auto scope = enter(x);
    const int64_t reach = buckets.size() / 2;
    const Value by_offset = transpose(widened(index_select(biases, 0, buckets)));
    const Value offsets = clip(arange(keys) - unsqueeze(places, -1), -reach, reach);
    const Value bias = transpose(index_select(by_offset, 1, offsets + reach), 0, 1);
    pass.self.mask = pass.self.mask ? where(*pass.self.mask, bias, -INFINITY) : bias;
    return drop(norm(stack(drop(x), pass)));
  }

  Stack stack;
  Norm norm;
  nn::Dropout drop;
  Variable biases;
  Tensor buckets;
};

struct T5 : Generative {
  T5(const Request& request, bool has_decoder)
      : tokens(child("tokens", Table(request.file.take_table(
                                   "shared.weight",
                                   {request.config["vocab_size"].size(), request.config["d_model"].size()},
                                   "encoder.embed_tokens.weight", true)))),
        halves{child("encoder", Half(request, false))} {
    takes = {&Inputs::input_ids, &Inputs::attention_mask};
    width = tokens.weight.shape[1];
    positions = decoder_positions = request.config["n_positions"].size(512);
    is_limit_strict = false;
    if (!has_decoder) return;
    halves.push_back(child("decoder", Half(request, true)));
    takes.push_back(&Inputs::decoder_input_ids);
    source = TensorType{i64, {positions}};
  }

  Value encoded(const Value& ids, const std::optional<Value>& mask) const {
    const auto scope = enter(ids);
    return halves[0](tokens(ids), places_of(ids), ids.shape(1), {.self = {.mask = key_mask(mask)}});
  }

  Value states(const Inputs& inputs) const override {
    Value memory = encoded(given(inputs.input_ids), inputs.attention_mask);
    if (!inputs.decoder_input_ids) return memory;
    const Value& ids = *inputs.decoder_input_ids;
    return decode(ids, places_of(ids), ids.shape(1),
                  {.self = {.is_causal = true},
                   .cross = {.mask = key_mask(inputs.attention_mask)},
                   .memory = decoder().memory(memory)});
  }

  Value encode(const Value& ids) const override { return encoded(unsqueeze(ids, 0), {}); }
  Value decode(const Value& ids, const Value& places, int64_t keys, Pass pass) const override {
    const auto scope = enter(ids);
    return halves.at(1)(tokens(ids), places, keys, std::move(pass));
  }
  const Stack& decoder() const override { return halves.at(1).stack; }

  Table tokens;
  std::vector<Half> halves;
};

}  // namespace

Parts load_t5(const Request& request) {
  if (request.task != Task::features && request.task != Task::seq2seq_lm) request.refuse_task();
  const bool has_head = request.task == Task::seq2seq_lm,
             has_decoder = has_head || request.file.has("decoder.final_layer_norm.weight");
  const auto t5 = std::make_shared<T5>(request, has_decoder);
  Parts parts{t5, has_head ? "T5ForConditionalGeneration" : has_decoder ? "T5Model" : "T5EncoderModel"};
  if (has_head) {
    // Newer files call every head tied, and say apart whether it is scaled as the first T5's tied one was.
    const bool is_tied = request.config["tie_word_embeddings"].flag(true);
    if (request.config["scale_decoder_outputs"].flag(is_tied))
      parts.head.append(
          "scale", nn::Lambda("Scale", [factor = 1 / std::sqrt(t5->width)](Value x) { return x * factor; }));
    parts.head.append("logits", language_head(request.file, "lm_head", t5->tokens.weight, is_tied));
  }
  request.file.pass_over({"embed_tokens", "lm_head", "EncDecAttention.relative_attention_bias"});
  return parts;
}

}  // namespace weft::models
