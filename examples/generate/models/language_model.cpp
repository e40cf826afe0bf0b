#include "generate/models/language_model.h"

#include <weft/runtime/fail.h>

namespace example {
using namespace weft;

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

int64_t capacity_for(const ModelOptions& options, const Json& config, int64_t positions, int64_t layers) {
  const int64_t most = std::min(positions, window_of(config, layers).value_or(positions));
  if (options.context > most)
    fail("a context of {} tokens was asked for, but the model takes at most {}{}", options.context, most,
         most < positions ? ", its sliding_window" : "");
  return options.context > 0 ? options.context : std::min(most, ModelOptions::usual_context);
}

nn::Lambda activation(const Json& name, const std::string& otherwise) {
  const std::string kind = name.text(otherwise);
  if (kind == "silu" || kind == "swish") return {"SiLU", [](Value x) { return silu(x); }};
  if (kind == "relu") return {"ReLU", [](Value x) { return relu(x); }};
  if (kind == "gelu") return {"GELU", [](Value x) { return gelu(x); }};
  if (kind == "gelu_new" || kind == "gelu_pytorch_tanh" || kind == "gelu_fast")
    return {"GELU", [](Value x) { return gelu(x, Gelu::tanh); }};
  name.refuse("silu, swish, relu, gelu, gelu_new, gelu_fast or gelu_pytorch_tanh");
}

}  // namespace example
