#pragma once

#include "weft/compile_options.h"
#include "weft/graph.h"
#include "weft/models/model.h"

namespace weft::models {

/// What is fixed when a model is compiled for generation.
struct ServingOptions {
  /// The default of `context`, for a model that takes more.
  static constexpr int64_t usual_context = 2048;

  /// The most tokens in a sequence. 0 means all that the model takes, up to `usual_context`.
  int64_t context = 0;
  int64_t chunk = 128;    ///< The most tokens of a prompt that go through the model at once.
  DType cache = f32;      ///< How keys and values are stored.
  int64_t sequences = 1;  ///< How many are decoded at once. With more than one the cache is paged.
  /// The tokens that a paged cache holds in all, at least `context`. 0 gives each sequence a whole context.
  int64_t cache_tokens = 0;
  /// Whether tokens will be chosen, and not only scored. A folder's settings for that which weft does not
  /// apply are then refused.
  bool generates = true;
  /// A text like those that the model will see. `int4` then rounds its weights to suit it.
  std::string calibration_text;
};

/// Compiles a causal or a sequence-to-sequence language model for a `text::Engine`, a `text::Decoder` or a
/// `Transcriber`. The artifact holds the tokenizer too.
///
///     models::compile(models::load("smollm2"), {.sequences = 16}, {.weights =
///     WeightType::int4}).save("smollm2.weft");
Executable compile(const Model& model, const ServingOptions& serving = {}, CompileOptions options = {});

/// The entries that `compile` compiles for the CPU, to inspect or to add to.
Graph generation_graph(const Model& model, const ServingOptions& serving = {});

}  // namespace weft::models
