#pragma once

#include <weft/context.h>
#include <weft/data/random.h>

#include <optional>
#include <set>
#include <span>
#include <vector>

namespace example {

struct SamplerOptions {
  /// What the logits are divided by. 0 takes the likeliest token.
  double temperature = 0;
  /// Only so many of the likeliest tokens are drawn from; 0 means all.
  uint64_t top_k = 0;
  uint64_t seed = 0;
  /// Divides the positive logits of the tokens that are in the sequence, and multiplies their negative ones.
  double repetition_penalty = 1;
};

/// Chooses the next token. Among equal logits the first counts as the likelier.
class Sampler {
 public:
  /// The largest top-k that a GPU draws from.
  static constexpr int64_t most_on_gpu = 256;

  explicit Sampler(const SamplerOptions& options);

  /// Makes a token of the prompt count as in the sequence. Those that it chooses do anyway.
  void note(int64_t token) {
    seen_.insert(token);
    is_seen_.reset();
  }
  /// Throws unless all logits are finite.
  int64_t operator()(std::span<const float> logits);
  /// The same for logits on a GPU, with the context's entries of models/picking.h. Only the token is
  /// downloaded.
  int64_t operator()(weft::Context& context, const weft::Tensor& logits);

 private:
  int64_t choose(std::span<const float> logits);

  SamplerOptions options_;
  weft::data::Random random_;
  std::set<int64_t> seen_;
  std::optional<weft::Tensor> is_seen_;  ///< the same on the GPU, as a flag for each token
  std::vector<float> penalized_;
  std::vector<int32_t> candidates_;
  std::vector<double> cumulative_;
};

}  // namespace example
