#include "generate/sampler.h"

#include <weft/runtime/fail.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace example {

Sampler::Sampler(const SamplerOptions& options) : options_(options), random_(options.seed) {
  if (!std::isfinite(options.temperature) || options.temperature < 0)
    weft::fail("the temperature is {}, but must be 0 or more", options.temperature);
  if (!std::isfinite(options.repetition_penalty) || options.repetition_penalty <= 0)
    weft::fail("the repetition penalty is {}, but must be above 0", options.repetition_penalty);
}

int64_t Sampler::operator()(std::span<const float> logits) {
  if (options_.repetition_penalty == 1) return choose(logits);
  const auto penalty = static_cast<float>(options_.repetition_penalty);
  penalized_.assign(logits.begin(), logits.end());
  for (const int64_t token : seen_) {
    float& logit = penalized_.at(token);
    logit = logit < 0 ? logit * penalty : logit / penalty;
  }
  const int64_t token = choose(penalized_);
  note(token);
  return token;
}

int64_t Sampler::operator()(weft::Context& context, const weft::Tensor& logits) {
  if (!is_seen_) {
    is_seen_ = weft::Tensor(weft::boolean, {logits.size()});
    for (const int64_t token : seen_) is_seen_->set(token, true);
  }
  const bool draws = options_.temperature > 0,
             has_top = options_.top_k > 0 && std::cmp_less(options_.top_k, logits.size());
  if (draws && has_top && options_.top_k > most_on_gpu) return (*this)(logits.to("cpu").span<float>());
  const auto positive = [](double x) {
    return static_cast<float>(
        std::clamp<double>(x, std::numeric_limits<float>::min(), std::numeric_limits<float>::max()));
  };
  const std::vector<float> settings{positive(options_.repetition_penalty), positive(options_.temperature),
                                    has_top ? static_cast<float>(options_.top_k) : 0,
                                    draws ? static_cast<float>(random_.uniform()) : 0};
  const std::vector<weft::Tensor> picked = context.run(!draws    ? "pick_likeliest"
                                                       : has_top ? "draw_from_top"
                                                                 : "draw",
                                                       {logits, *is_seen_, weft::Tensor::from(settings)});
  const auto token = picked[0].item<int64_t>();
  if (token < 0) weft::fail("the model's logits are not finite");
  seen_.insert(token);
  is_seen_ = picked[1];
  return token;
}

int64_t Sampler::choose(std::span<const float> logits) {
  if (logits.empty()) weft::fail("there is no token to choose");
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }))
    weft::fail("the model's logits are not finite");
  const int64_t best = std::ranges::max_element(logits) - logits.begin();
  if (options_.temperature == 0) return best;

  candidates_.resize(logits.size());
  std::iota(candidates_.begin(), candidates_.end(), 0);
  if (options_.top_k > 0 && options_.top_k < logits.size()) {
    std::ranges::partial_sort(candidates_, candidates_.begin() + options_.top_k, {},
                              [&](int32_t token) { return std::pair(-logits[token], token); });
    candidates_.resize(options_.top_k);
  }
  cumulative_.clear();
  double total = 0;
  for (const int32_t token : candidates_)
    cumulative_.push_back(total += std::exp((logits[token] - logits[best]) / options_.temperature));
  const auto drawn = std::upper_bound(cumulative_.begin(), cumulative_.end() - 1, random_.uniform(0, total));
  return candidates_[drawn - cumulative_.begin()];
}

}  // namespace example
