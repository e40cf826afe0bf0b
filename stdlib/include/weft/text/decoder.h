#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "weft/context.h"

namespace weft::text {

class Entries;

/// What a language model's artifact says of it.
struct ModelFacts {
  int64_t capacity = 0;    ///< The most tokens in a sequence.
  int64_t vocabulary = 0;  ///< How many logits it gives.
  /// Those that may start a text, and those that end one.
  std::vector<int64_t> start_tokens, end_tokens;
  std::string tokenizer;          ///< For `Tokenizer::parse`, or nothing.
  double repetition_penalty = 1;  ///< The one that it was published with.
  int64_t sequences = 1;          ///< How many it decodes at once.
  bool has_encoder = false;       ///< Whether it reads a source first, as T5 and Whisper do.
};

/// One sequence, token by token, for a program that chooses from the logits itself. It takes what
/// `models::compile` makes, and needs only the runtime. Each decoder has a cache of its own.
class Decoder {
 public:
  /// Throws unless the executable is a language model.
  explicit Decoder(const Executable& executable, const ContextOptions& options = {});
  Decoder(Decoder&&) noexcept;
  Decoder& operator=(Decoder&&) noexcept;
  ~Decoder();

  /// Of its model.
  const ModelFacts& facts() const;
  /// The length of the sequence.
  int64_t position() const { return position_; }
  /// Forgets the tokens from `position` on.
  void rewind(int64_t position = 0);
  /// Gives a model with an encoder its source, and starts a new sequence.
  void encode(const Tensor& source);

  /// Appends one token or more, and returns the logits of the next, which last until the next call. If they
  /// do not fit or one is unknown, it throws and the sequence stays as it was.
  std::span<const float> append(std::span<const int64_t> tokens);
  /// Appends all of `tokens` but the last, and returns the log-probability of each but the first.
  std::vector<float> score(std::span<const int64_t> tokens);
  /// `exp` of the mean negative log-probability of `tokens`, as a new sequence. A text that is longer than
  /// the context is cut into windows, each of which starts with the last token of the one before.
  double perplexity(std::span<const int64_t> tokens);

 private:
  std::unique_ptr<Entries> entries_;
  std::vector<int64_t> pages_;
  int64_t position_ = 0;
  Tensor logits_;
};

}  // namespace weft::text
