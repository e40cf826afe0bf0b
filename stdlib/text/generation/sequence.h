#pragma once

#include "entries.h"
#include "pages.h"
#include "stop_strings.h"
#include "weft/text/engine.h"

namespace weft::text {

/// A prompt and its continuation, from the request to the last update.
class Sequence {
 public:
  /// Throws if the request is wrong. `tokenizer` may be null.
  Sequence(int64_t number, std::vector<int64_t> prompt, const GenerationOptions& options,
           const Entries& entries, const Tokenizer* tokenizer);

  /// The most tokens that it will store.
  int64_t length() const { return length_; }
  Place place() const { return {stored, lease.pages}; }
  bool is_reading() const { return stored < std::ssize(prompt); }
  bool has_ended() const { return has_ended_; }
  /// Whether its logits are better left on the GPU.
  bool picks_on_gpu(const Entries& entries) const {
    return entries.picks_tokens() && !options_.log_probabilities;
  }
  int64_t last_token() const { return last_token_; }

  /// Chooses the next token.
  Update advance(const Tensor& logits, Entries& entries);

  int64_t number;
  std::vector<int64_t> source;  ///< for a model with an encoder
  std::vector<int64_t> prompt;
  PagePool::Lease lease;
  int64_t stored = 0;

 private:
  std::optional<Finish> finish_of(const ModelFacts& facts) const;

  GenerationOptions options_;
  Sampler sampler_;
  std::optional<TextStream> stream_;
  StopStrings stops_;
  int64_t length_ = 0, generated_ = 0, last_token_ = -1;
  bool has_ended_ = false;
};

}  // namespace weft::text
