#include "rotary.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <numbers>

namespace weft::models {
namespace {

constexpr double turn = 2 * std::numbers::pi;

/// A longer context slows the pairs down by a factor. This gives how much of that applies to one pair, from 0
/// to 1.
using Share = std::function<double(int64_t pair, double frequency)>;

/// Llama 3 goes by the turns that a pair makes within the context of its training.
Share llama3_share(const Json& scaling, double trained) {
  const double low = scaling["low_freq_factor"].positive(), high = scaling["high_freq_factor"].positive();
  if (high <= low) scaling["high_freq_factor"].fail("expected more than low_freq_factor");
  return [=](int64_t, double frequency) {
    return std::clamp((high - trained * frequency / turn) / (high - low), 0.0, 1.0);
  };
}

/// YaRN ramps from the pair that makes `beta_fast` turns in that context to the one that makes `beta_slow`.
Share yarn_share(const Json& scaling, double trained, double base, int64_t depth) {
  const auto pair_with = [&](double turns) {
    return depth / 2.0 * std::log(trained / (turns * turn)) / std::log(base);
  };
  double first = pair_with(scaling["beta_fast"].positive(32)),
         last = pair_with(scaling["beta_slow"].positive(1));
  if (scaling["truncate"].flag(true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, depth - 1.0);
  const double length = last == first ? 1e-3 : last - first;
  return [=](int64_t pair, double) { return std::clamp((pair - first) / length, 0.0, 1.0); };
}

double yarn_amplitude(const Json& scaling, double factor) {
  const auto amplitude = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(factor, 1.0)); };
  const Json above = scaling["mscale"], below = scaling["mscale_all_dim"];
  return scaling["attention_factor"].positive(
      above && below ? amplitude(above.positive()) / amplitude(below.positive()) : amplitude(1));
}

}  // namespace

Rotary read_rotary(const Json& config, int64_t depth, int64_t positions) {
  const Json scaling = config["rope_scaling"] ? config["rope_scaling"] : config["rope_parameters"];
  const auto setting = [&](const std::string& key) { return scaling[key] ? scaling[key] : config[key]; };
  if (const Json part = setting("partial_rotary_factor"); part.positive(1) != 1)
    part.fail("turning only a part of each head is not supported");
  const double base = setting("rope_theta").positive(10000);
  const double trained = setting("original_max_position_embeddings").size(positions);

  Rotary rotary;
  const Json type = scaling["rope_type"] ? scaling["rope_type"] : scaling["type"];
  const std::string kind = type.text("default");
  Share share = [](int64_t, double) { return 1.0; };
  double factor = 1;
  if (kind == "linear") {
    factor = scaling["factor"].positive();
  } else if (kind == "llama3") {
    factor = scaling["factor"].positive();
    share = llama3_share(scaling, trained);
  } else if (kind == "yarn") {
    factor = scaling["factor"].positive(positions / trained);
    share = yarn_share(scaling, trained, base, depth);
    rotary.amplitude = yarn_amplitude(scaling, factor);
  } else if (kind != "default" && kind != "dynamic") {  // the second differs only beyond `positions`
    type.refuse("default, linear, dynamic, llama3 or yarn");
  }

  rotary.positions =
      factor > 1 ? std::max(positions, static_cast<int64_t>(std::min(trained * factor, 0x1p24))) : positions;
  rotary.frequencies.reserve(depth / 2);
  for (int64_t pair = 0; pair < depth / 2; ++pair) {
    const double frequency = std::pow(base, -2.0 * pair / depth);
    rotary.frequencies.push_back(std::lerp(frequency, frequency / factor, share(pair, frequency)));
  }
  return rotary;
}

std::optional<nlohmann::json> llama3_scaling(std::span<const float> divisors, double base,
                                             int64_t positions) {
  if (divisors.empty() || !std::isfinite(divisors.back()) || divisors.back() < 1) return std::nullopt;
  const double factor = divisors.back();
  const auto frequency = [&](size_t pair) { return std::pow(base, -1.0 * pair / divisors.size()); };
  const auto share = [&](size_t pair) { return (1 - 1.0 / divisors[pair]) / (1 - 1 / factor); };

  // The published settings come first, so that they keep their round numbers. The second slow all pairs down.
  // Only the ratios of the three numbers count, so the others may assume any context of training.
  const double context = std::max(1.0, std::floor(positions / factor));
  std::vector<std::array<double, 3>> candidates{{8192, 1, 4}, {context, context, 2 * context}};
  // The share is linear in a pair's turns, and some two neighbours lie on that ramp.
  for (size_t pair = 1; pair < divisors.size(); ++pair) {
    if (divisors[pair] <= divisors[pair - 1]) continue;
    const double turns = context * frequency(pair) / turn, before = context * frequency(pair - 1) / turn;
    const double width = (before - turns) / (share(pair) - share(pair - 1)),
                 high = turns + share(pair) * width;
    candidates.push_back({context, high - width, high});
  }

  for (const auto& [trained, low, high] : candidates) {
    if (!std::isfinite(low + high) || low <= 0 || high <= low) continue;
    const nlohmann::json scaling{{"rope_type", "llama3"},
                                 {"factor", factor},
                                 {"low_freq_factor", low},
                                 {"high_freq_factor", high},
                                 {"original_max_position_embeddings", static_cast<int64_t>(trained)}};
    const Share found = llama3_share(Json::of(scaling, "rope_scaling"), trained);
    // The divisors were computed in f32, whose rounding grows by up to the factor.
    constexpr double tolerance = 1e-5;
    bool fits = true;
    for (size_t pair = 0; pair < divisors.size(); ++pair)
      fits &=
          std::abs(std::lerp(1.0, 1 / factor, found(pair, frequency(pair))) * divisors[pair] - 1) < tolerance;
    if (fits) return std::make_optional(scaling);
  }
  return std::nullopt;
}

}  // namespace weft::models
