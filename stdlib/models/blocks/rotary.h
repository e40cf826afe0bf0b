#pragma once

#include <optional>
#include <span>
#include <vector>

#include "weft/runtime/json.h"

namespace weft::models {

/// Pair `i` of a head turns by `position * frequencies[i]`, and is multiplied by `amplitude`.
struct Rotary {
  std::vector<float> frequencies;
  double amplitude = 1;
  /// How many positions the model takes. Scaling stretches those of its training, which the file may still
  /// state.
  int64_t positions = 0;
};

/// What a config.json says of rotary positions, in the spelling of `transformers` 4 or 5, for heads of this
/// depth and a model that states so many positions.
Rotary read_rotary(const Json& config, int64_t depth, int64_t positions);

/// The `rope_scaling` that divides the frequency of each pair as given, if Llama 3's can.
std::optional<nlohmann::json> llama3_scaling(std::span<const float> divisors, double base, int64_t positions);

}  // namespace weft::models
