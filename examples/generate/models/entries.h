#pragma once

#include <weft/graph.h>

#include <filesystem>

namespace example {

struct ModelOptions {
  static constexpr int64_t usual_context = 2048;

  /// The tokens that the cache holds. 0 means all that the model takes, up to `usual_context`.
  int64_t context = 0;
  /// The most tokens of a prompt that go through the model at once.
  int64_t chunk = 128;
  /// How keys and values are stored.
  weft::DType cache = weft::f32;
  /// Whether tokens will be chosen, and not only scored. Settings for that which are not applied are then
  /// refused.
  bool generates = true;
  /// Whether to add the entries of picking.h, which save a GPU from downloading the logits.
  bool picks_tokens = false;
};

/// The model in a Hugging Face folder, as entries over one set of weights and caches, for a `Decoder`.
///
///     prefill(ids: i64[tokens], position: i64[]) -> states: f32[tokens,width]    in up to three sizes
///     head(state: f32[1,width]) -> logits: f32[1,vocabulary]
///     decode(id: i64[1], position: i64[]) -> logits: f32[1,vocabulary]
///     score(states: f32[tokens,width], next: i64[tokens]) -> log_probabilities: f32[tokens]
///     describe() -> capacity: i64[], start_tokens: i64[?], end_tokens: i64[?], tokenizer: u8[?],
///                   repetition_penalty: f32[]
///
/// The last makes a saved artifact complete: `tokenizer` is the `to_json` of the folder's tokenizer,
/// if it has one.
weft::Graph language_model_graph(const std::filesystem::path& folder, const ModelOptions& options = {});

}  // namespace example
