#pragma once

#include <filesystem>
#include <string>

namespace example {

/// The text of a folder's tokenizer.json, with the tokens and the settings that `transformers` adds to it
/// from tokenizer_config.json, special_tokens_map.json and added_tokens.json. Throws for a setting that it
/// cannot keep.
std::string tokenizer_text(const std::filesystem::path& folder);

}  // namespace example
