#pragma once

#include <weft/context.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "generate/sampler.h"

namespace example {

/// What an artifact says of its model.
struct ModelFacts {
  /// The most tokens in a sequence.
  int64_t capacity = 0;
  /// Those that may start a text, and those that end one.
  std::vector<int64_t> start_tokens, end_tokens;
  /// The text of tokenizer.json, or nothing.
  std::string tokenizer;
  double repetition_penalty = 1;
};

/// One sequence of tokens, run through the entries that `language_model_graph` makes. It needs only the
/// runtime. Decoders of a loaded executable each have a cache; those of a compiled one share it.
class Decoder {
 public:
  explicit Decoder(const weft::Executable& executable, const weft::ContextOptions& options = {});

  const ModelFacts& facts() const { return facts_; }
  /// The length of the sequence.
  int64_t position() const { return position_; }
  /// Forgets the tokens from `position` on.
  void rewind(int64_t position = 0);

  /// Appends one token or more, and returns the logits of the next, which last until the next call. If they
  /// do not fit or one is unknown, it throws and the sequence stays as it was.
  std::span<const float> append(std::span<const int64_t> tokens);
  /// The same, and has the sampler choose the next token: on the GPU, if the artifact has the entries for
  /// that.
  int64_t append(std::span<const int64_t> tokens, Sampler& sample);
  /// Appends all of `tokens` but the last, and returns the log-probability of each but the first.
  std::vector<float> score(std::span<const int64_t> tokens);

 private:
  /// Appends the tokens, with `run` for the entry that gives the logits.
  void advance(std::span<const int64_t> tokens,
               const std::function<void(std::string_view, const std::vector<weft::Tensor>&)>& run);
  void expect_room(int64_t count) const;
  void expect_known(std::span<const int64_t> tokens) const;
  int64_t next_chunk(int64_t position, int64_t remaining) const;
  /// Gives `use` each chunk's place among the tokens, and its states.
  void prefill(std::span<const int64_t> tokens, const std::function<void(int64_t, const weft::Tensor&)>& use);

  weft::Context context_;
  ModelFacts facts_;
  /// The sizes of the prefill entries, ascending.
  std::vector<int64_t> chunks_;
  int64_t position_ = 0;
  bool picks_tokens_ = false;
  std::vector<weft::Tensor> step_inputs_, logits_;
};

/// `exp` of the mean negative log-probability of `tokens`, each given those before it. A text that is longer
/// than the context is cut into windows, each of which starts with the last token of the one before.
double perplexity(Decoder& decoder, std::span<const int64_t> tokens);

}  // namespace example
