#include "models/blocks/decoder_only.h"

namespace weft::models {

Parts load_gpt2(const Request& request) {
  const Json& config = request.config;
  const int64_t width = config["n_embd"].size();
  const double residual = probability(config["resid_pdrop"], 0.1);
  const StackSpec stack{
      .prefix = "transformer.h.",
      .self = {.norm = "ln_1", .query = "attn.c_attn", .out = "attn.c_proj"},
      .mlp = {.norm = "ln_2", .up = "mlp.c_fc", .down = "mlp.c_proj"},
      .layers = config["n_layer"].size(),
      .width = width,
      .inner = config["n_inner"].size(4 * width),
      .heads = config["n_head"].size(),
      .depth = depth_of(config["n_head"], width, "n_embd"),
      .activation = activation(config["activation_function"], "gelu_new"),
      .eps = config["layer_norm_epsilon"].positive(1e-5),
      .dropout = {.weights = probability(config["attn_pdrop"], 0.1), .attention = residual, .mlp = residual},
      .scale = config["scale_attn_weights"].flag(true) ? std::nullopt : std::optional(1.0),
      .scales_by_layer = config["scale_attn_by_inverse_layer_idx"].flag(false),
      .is_transposed = true};
  request.file.pass_over({"attn.bias", "attn.masked_bias"});  // the causal mask of old checkpoints
  return DecoderOnly::load(request, {.stem = "GPT2",
                                     .tokens = "transformer.wte",
                                     .places = "transformer.wpe",
                                     .norm = "transformer.ln_f",
                                     .stack = stack,
                                     .positions = config["n_positions"].size(1024),
                                     .dropout = probability(config["embd_pdrop"], 0.1),
                                     .is_tied = config["tie_word_embeddings"].flag(true)});
}

}  // namespace weft::models
