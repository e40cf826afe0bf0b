#pragma once

#include <filesystem>
#include <vector>

#include "weft/runtime/json.h"

namespace example {

using weft::Json;

/// What a folder says about choosing tokens, apart from drawing them at random.
struct Generation {
  std::vector<int64_t> start_tokens, end_tokens;
  double repetition_penalty = 1;
};

/// From generation_config.json, or else from `config`. If the model `generates`, throws for any other setting
/// that would change the tokens of greedy decoding in `transformers`.
Generation read_generation(const std::filesystem::path& folder, const Json& config, bool generates);

}  // namespace example
