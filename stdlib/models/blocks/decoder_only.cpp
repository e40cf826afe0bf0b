#include "decoder_only.h"

namespace weft::models {
namespace {

/// The sliding window, if any layer has one. `transformers` gives the cache of every family one that is
/// stated.
std::optional<int64_t> window_of(const Json& config, int64_t layers) {
  const std::string family = config["model_type"].text();
  const bool is_qwen = family.starts_with("qwen");
  bool slides = !is_qwen || layers > (config["max_window_layers"] ? config["max_window_layers"].index() : 28);
  if (const Json types = config["layer_types"]) {
    slides = false;
    for (const Json& type : types.items()) {
      if (type.text() != "full_attention" && type.text() != "sliding_attention")
        type.refuse("full_attention or sliding_attention");
      slides |= type.text() == "sliding_attention";
    }
  }
  if (!slides || (is_qwen && !config["use_sliding_window"].flag(false))) return std::nullopt;
  if (config["sliding_window"]) return config["sliding_window"].size();
  const bool has_default = (is_qwen || family == "mistral") && !config.contains("sliding_window");
  return has_default ? std::optional<int64_t>(4096) : std::nullopt;
}

}  // namespace

DecoderOnly::DecoderOnly(const Request& request, const Spec& spec)
    : tokens_(child("tokens",
                    Table(request.file.take_table(spec.tokens + ".weight",
                                                  {request.config["vocab_size"].size(), spec.stack.width},
                                                  "lm_head.weight", spec.is_tied)))),
      rotary_(spec.rotary),
      drop_(child("dropout", nn::Dropout(spec.dropout))),
      stack_(child("layers", Stack(request.file, spec.stack))),
      norm_(child("norm", Norm(request.file, spec.norm, spec.stack.width, spec.stack.eps,
                               spec.stack.has_rms_norms))) {
  takes = {&Inputs::input_ids, &Inputs::attention_mask};
  width = spec.stack.width;
  // Within a sliding window, nothing ever slides.
  positions = decoder_positions =
      std::min(spec.positions, window_of(request.config, spec.stack.layers).value_or(spec.positions));
  if (positions < spec.positions) limited_by = ", its sliding_window";
  if (!spec.places.empty())
    places_ = child("positions", Table(request.file.take(spec.places + ".weight", {spec.positions, width})));
}

Value DecoderOnly::states(const Inputs& inputs) const {
  const Value& ids = given(inputs.input_ids);
  return decode(ids, places_of(ids), ids.shape(1),
                {.self = {.mask = key_mask(inputs.attention_mask), .is_causal = true}});
}

Value DecoderOnly::decode(const Value& ids, const Value& places, int64_t /*keys*/, Pass pass) const {
  const auto scope = enter(ids);
  Value x = tokens_(ids);
  if (places_) x += (*places_)(places);
  if (rotary_) {
    const Value angles =
        unsqueeze(unsqueeze(cast(places, x.dtype()), 1), -1) * Tensor::from(rotary_->frequencies);
    pass.rotation = {cos(angles) * rotary_->amplitude, sin(angles) * rotary_->amplitude};
  }
  return norm_(stack_(drop_(x), pass));
}

Parts DecoderOnly::load(const Request& request, const Spec& spec) {
  const Json& config = request.config;
  if (!config["is_causal"].flag(true)) config["is_causal"].fail("attention to later tokens is not supported");
  for (const char* key : {"per_layer_config", "kv_sharing_modes", "attention_chunk_size"})
    if (config[key]) config[key].fail("this setting is not supported");

  const auto backbone = std::make_shared<DecoderOnly>(request, spec);
  Parts parts{backbone, spec.stem + "Model"};
  if (request.task == Task::causal_lm) {
    parts.architecture = spec.stem + (spec.stem == "GPT2" ? "LMHeadModel" : "ForCausalLM");
    parts.head.append("logits",
                      language_head(request.file, "lm_head", backbone->tokens_.weight, spec.is_tied));
  } else if (request.task == Task::sequence_classification) {
    parts.architecture = spec.stem + "ForSequenceClassification";
    parts.head.append("logits",
                      request.head_layer("score", backbone->width, request.labels, /*lacks_bias=*/true));
    parts.pooled = Pooled::last_token;
  } else if (request.task != Task::features) {
    request.refuse_task();
  }
  request.file.pass_over({"lm_head", "score"});
  return parts;
}

}  // namespace weft::models
