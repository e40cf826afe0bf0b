#include "weft/text/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

#include "weft/data/random.h"
#include "weft/runtime/fail.h"

namespace weft::text {
namespace {

/// Throws unless all are finite.
int64_t likeliest(std::span<const float> logits) {
  if (logits.empty()) fail("there is no token to choose");
  constexpr float lowest = std::numeric_limits<float>::lowest();
  size_t best = 0;
  float most = lowest;
  for (size_t token = 0; token < logits.size(); ++token) {
    const float logit = logits[token];
    if (logit <= most && logit >= lowest) [[likely]]
      continue;
    if (!std::isfinite(logit)) throw NotFinite();
    best = token;
    most = logit;
  }
  return static_cast<int64_t>(best);
}

struct Candidate {
  int32_t token;
  double weight;  ///< 1 for the likeliest
};

double total_of(const std::vector<Candidate>& candidates) {
  return std::accumulate(candidates.begin(), candidates.end(), 0.0,
                         [](double sum, const Candidate& each) { return sum + each.weight; });
}

void keep_nucleus(std::vector<Candidate>& candidates, double top_p) {
  const double total = total_of(candidates);
  // All tokens below this weigh less together than what is to be left out, so they need not be sorted.
  const double least = (1 - top_p) * total / static_cast<double>(candidates.size());
  std::erase_if(candidates, [&](const Candidate& each) { return each.weight < std::min(least, 1.0); });
  std::ranges::sort(candidates, {},
                    [](const Candidate& each) { return std::pair(-each.weight, each.token); });
  size_t count = 1;
  for (double sum = candidates[0].weight; count < candidates.size() && sum < top_p * total; ++count)
    sum += candidates[count].weight;
  candidates.resize(count);
}

}  // namespace

struct Sampler::State {
  int64_t choose(std::span<const float> logits) {
    const int64_t best = likeliest(logits);
    if (options.temperature == 0) return best;

    candidates.resize(logits.size());
    for (int32_t token = 0; Candidate& each : candidates) each.token = token++;
    if (options.top_k > 0 && options.top_k < logits.size()) {
      std::ranges::partial_sort(
          candidates, candidates.begin() + options.top_k, {},
          [&](const Candidate& each) { return std::pair(-logits[each.token], each.token); });
      candidates.resize(options.top_k);
    }
    for (auto& [token, weight] : candidates)
      weight = std::exp((logits[token] - logits[best]) / options.temperature);
    if (options.top_p < 1) keep_nucleus(candidates, options.top_p);
    std::erase_if(candidates,
                  [&](const Candidate& each) { return each.weight < options.min_p || each.weight == 0; });

    const double drawn = random.uniform(0, total_of(candidates));
    double sum = 0;
    for (const auto& [token, weight] : candidates) {
      sum += weight;
      if (sum > drawn) return token;
    }
    return candidates.back().token;
  }

  SamplingOptions options;
  double penalty;
  data::Random random;
  std::set<int64_t> seen;
  std::optional<Tensor> is_seen;  ///< the same on the GPU, as a flag for each token
  std::vector<float> penalized;
  std::vector<Candidate> candidates;
};

Sampler::Sampler(const SamplingOptions& options)
    : state_(std::make_unique<State>(
          State{options, options.repetition_penalty.value_or(1), data::Random(options.seed)})) {
  if (!std::isfinite(options.temperature) || options.temperature < 0)
    fail("the temperature is {}, but must be 0 or more", options.temperature);
  if (!std::isfinite(state_->penalty) || state_->penalty <= 0)
    fail("the repetition penalty is {}, but must be above 0", state_->penalty);
  for (const auto& [name, share] : {std::pair{"top-p", options.top_p}, {"min-p", options.min_p}})
    if (std::isnan(share) || share < 0 || share > 1) fail("{} is {}, but must be from 0 to 1", name, share);
  if (options.temperature == 0 && (options.top_k > 0 || options.top_p < 1 || options.min_p > 0))
    fail("top-k, top-p and min-p need a temperature above 0");
}

Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

void Sampler::note(int64_t token) {
  if (state_->penalty == 1) return;
  state_->seen.insert(token);
  state_->is_seen.reset();
}

int64_t Sampler::operator()(std::span<const float> logits) {
  State& s = *state_;
  if (s.penalty == 1) return s.choose(logits);
  const auto penalty = static_cast<float>(s.penalty);
  s.penalized.assign(logits.begin(), logits.end());
  for (const int64_t token : s.seen) {
    if (token < 0 || token >= std::ssize(logits))
      fail("token {} is not among the model's {}", token, logits.size());
    float& logit = s.penalized[token];
    logit = logit < 0 ? logit * penalty : logit / penalty;
  }
  const int64_t token = s.choose(s.penalized);
  note(token);
  return token;
}

int64_t Sampler::operator()(Context& context, const Tensor& logits) {
  State& s = *state_;
  const SamplingOptions& options = s.options;
  const bool draws = options.temperature > 0,
             has_top = options.top_k > 0 && std::cmp_less(options.top_k, logits.size());
  if ((has_top && options.top_k > most_on_gpu) || options.top_p < 1 || options.min_p > 0)
    return (*this)(logits.to("cpu").span<float>());
  const Tensor is_seen = s.is_seen ? *s.is_seen : Tensor(boolean, {logits.size()});
  if (!s.is_seen)
    for (const int64_t token : s.seen) is_seen.set(token, true);
  const auto positive = [](double x) {
    return static_cast<float>(
        std::clamp<double>(x, std::numeric_limits<float>::min(), std::numeric_limits<float>::max()));
  };
  const std::vector<float> settings{positive(s.penalty), positive(options.temperature),
                                    has_top ? static_cast<float>(options.top_k) : 0,
                                    draws ? static_cast<float>(s.random.uniform()) : 0};
  const char* drawing = has_top ? "draw_from_top" : "draw";
  const std::vector<Tensor> picked =
      context.run(draws ? drawing : "pick_likeliest", {logits, is_seen, Tensor::from(settings)});
  const auto token = picked[0].item<int64_t>();
  if (token < 0) throw NotFinite();
  note(token);
  s.is_seen = picked[1];
  return token;
}

}  // namespace weft::text
