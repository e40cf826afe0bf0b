#include <fmt/core.h>

#include <cctype>

#include "models/blocks/decoder_only.h"

namespace weft::models {
namespace {

Rotary rotary_of(const Request& request, int64_t depth) {
  if (depth == 0 || depth % 2 != 0)
    request.config.fail(fmt::format("expected heads of an even depth, found {}", depth));
  Rotary rotary = read_rotary(request.config, depth, request.config["max_position_embeddings"].size(2048));
  // A GGUF file may have a divisor for each pair that no `rope_scaling` gives.
  if (request.file.has(rope_divisors)) {
    const auto divisors = request.file.floats(rope_divisors, {depth / 2}).storage().to_vector<float>();
    std::ranges::transform(rotary.frequencies, divisors, rotary.frequencies.begin(), std::divides());
  }
  request.file.pass_over({"rotary_emb.inv_freq"});  // old checkpoints hold what config.json gives
  return rotary;
}

}  // namespace

Parts load_llama(const Request& request) {
  const Json& config = request.config;
  const std::string family = config["model_type"].text();
  const bool is_qwen3 = family == "qwen3";
  const int64_t width = config["hidden_size"].size(), heads = config["num_attention_heads"].size();
  const bool out_bias = (family == "llama" || is_qwen3) && config["attention_bias"].flag(false);
  const bool in_bias = out_bias || family == "qwen2";
  const StackSpec stack{
      .prefix = "model.layers.",
      .self = {"input_layernorm", "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj",
               "self_attn.o_proj", is_qwen3 ? "self_attn.q_norm" : "", "self_attn.k_norm"},
      .mlp = {"post_attention_layernorm", "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"},
      .layers = config["num_hidden_layers"].size(),
      .width = width,
      .inner = config["intermediate_size"].size(),
      .heads = heads,
      .depth = config["head_dim"].size(is_qwen3 ? 128 : width / heads),
      .shared_heads = config["num_key_value_heads"].size(heads),
      .activation = activation(config["hidden_act"], "silu"),
      .eps = config["rms_norm_eps"].positive(1e-6),
      .has_rms_norms = true,
      .bias = {in_bias, in_bias, in_bias, out_bias, family == "llama" && config["mlp_bias"].flag(false)},
      .dropout = {.weights = probability(config["attention_dropout"], 0)}};
  if (heads % stack.shared_heads != 0)
    config["num_key_value_heads"].fail(
        fmt::format("{} does not divide the {} heads", stack.shared_heads, heads));
  const Rotary rotary = rotary_of(request, stack.depth);
  return DecoderOnly::load(request, {.stem = static_cast<char>(std::toupper(family[0])) + family.substr(1),
                                     .tokens = "model.embed_tokens",
                                     .norm = "model.norm",
                                     .stack = stack,
                                     .positions = rotary.positions,
                                     .rotary = rotary,
                                     .is_tied = config["tie_word_embeddings"].flag(false)});
}

}  // namespace weft::models
