#pragma once

#include <weft/nn/module.h>

#include <filesystem>
#include <memory>

#include "generate/models/entries.h"
#include "weft/runtime/json.h"

namespace example {

using weft::Json;

/// A decoder-only transformer with a cache for one sequence.
struct LanguageModel : weft::nn::Module {
  /// Appends the tokens `ids` at `position`, and returns their final states, [tokens, width].
  virtual weft::Value states(const weft::Value& ids, const weft::Value& position) const = 0;
  /// For each state, the logits of the token that follows.
  virtual weft::Value logits(const weft::Value& states) const = 0;

  /// The tokens that its cache holds.
  int64_t capacity = 0;
};

std::unique_ptr<LanguageModel> load_gpt2(const std::filesystem::path& folder, const Json& config,
                                         const ModelOptions& options);
/// Llama, and Mistral, Qwen2 and Qwen3, which differ from it in details.
std::unique_ptr<LanguageModel> load_llama(const std::filesystem::path& folder, const Json& config,
                                          const ModelOptions& options);

// What the families share.

/// The capacity that `options` asks of a model with so many `positions` and `layers`. It stays within a
/// sliding window, which therefore never slides.
int64_t capacity_for(const ModelOptions& options, const Json& config, int64_t positions, int64_t layers);

/// The activation of this name in `transformers`.
weft::nn::Lambda activation(const Json& name, const std::string& otherwise);

/// [tokens, heads * depth] as [heads, tokens, depth].
inline weft::Value split_heads(const weft::Value& x, int64_t depth) {
  return transpose(reshape(x, {x.shape(0), -1, depth}), 0, 1);
}

inline weft::Value join_heads(const weft::Value& x) { return flatten(transpose(x, 0, 1), 1); }

}  // namespace example
