#pragma once

#include <vector>

#include "weft/runtime/json.h"

namespace weft::models {

/// What a folder says about choosing tokens, apart from drawing them at random.
struct GenerationSettings {
  /// `settings` is generation_config.json, or else `config` again.
  GenerationSettings(const Json& settings, const Json& config);

  std::vector<int64_t> start_tokens, end_tokens;
  double repetition_penalty;
};

/// Throws for any other setting that would change the tokens of greedy decoding in `transformers`. A
/// transcriber `suppresses_tokens` itself.
void expect_plain_decoding(const Json& settings, bool suppresses_tokens);

/// One token, a list of them, or none.
std::vector<int64_t> tokens_of(const Json& listed);

}  // namespace weft::models
