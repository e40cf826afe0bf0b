#pragma once

#include <memory>
#include <optional>
#include <span>

#include "weft/context.h"

namespace weft::text {

/// How the next token is chosen. The settings apply in the order of `transformers`: the penalty, the
/// temperature, top-k, top-p and min-p.
struct SamplingOptions {
  double temperature = 0;  ///< What the logits are divided by. 0 takes the likeliest token.
  uint64_t top_k = 0;      ///< Only so many of the likeliest tokens are drawn from; 0 means all.
  double top_p = 1;        ///< Only the fewest of the likeliest tokens that have this probability together.
  double min_p = 0;        ///< Only tokens with at least this share of the likeliest one's probability.
  /// Divides the positive logits of the tokens that are in the sequence, and multiplies their negative ones.
  /// By default an `Engine` takes the model's own, and a `Sampler` 1.
  std::optional<double> repetition_penalty;
  uint64_t seed = 0;  ///< Equal seeds give equal draws.
};

/// What a `Sampler` throws for logits that are not all finite.
class NotFinite : public Error {
 public:
  NotFinite() : Error("the model's logits are not finite") {}
};

/// Chooses the tokens of one sequence. Among equal logits the first counts as the likelier.
class Sampler {
 public:
  /// The largest top-k that a GPU draws from.
  static constexpr int64_t most_on_gpu = 256;

  /// Throws if a setting is out of its range, or narrows a draw where the temperature is 0.
  explicit Sampler(const SamplingOptions& options);
  Sampler(Sampler&&) noexcept;
  Sampler& operator=(Sampler&&) noexcept;
  ~Sampler();

  /// Makes a token of the prompt count as in the sequence. Those that it chooses do anyway.
  void note(int64_t token);
  /// The next token.
  int64_t operator()(std::span<const float> logits);
  /// The same for logits on a GPU, with the context's entries for picking. Only the token is downloaded,
  /// unless there is a top-p, a min-p or a larger top-k.
  int64_t operator()(Context& context, const Tensor& logits);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::text
