#pragma once

// A tokenizer as `transformers` keeps it in a model's folder.

#include <array>
#include <filesystem>
#include <string_view>

#include "weft/runtime/json.h"

namespace weft::text {

/// Of special tokens, in the order in which new ones get their ids.
inline constexpr std::array<std::string_view, 7> roles{"bos", "eos", "unk", "sep", "pad", "cls", "mask"};

/// The folder's tokenizer.json, with the tokens and the settings that `transformers` adds to it from the
/// other files. Those that the format has no place for are in a member "config", under their names in
/// tokenizer_config.json.
Json read_folder(const std::filesystem::path& folder);
/// The reverse.
void write_folder(nlohmann::json tokenizer, const std::filesystem::path& folder);

/// A tokenizer.json for a folder that has only BERT's vocab.txt, or the vocab.json and merges.txt of GPT-2 or
/// RoBERTa. `kind` is its class in `transformers`, and `config` its tokenizer_config.json.
Json read_vocabulary_files(const std::filesystem::path& folder, const std::string& kind, const Json& config);

/// The text of a file, without a byte order mark and with LF for CRLF. Throws unless it is UTF-8.
std::string read_utf8(const std::filesystem::path& path);

/// Whether this class in `transformers` is BERT's tokenizer under any name, or RoBERTa's.
bool is_like_bert(std::string_view kind);
bool is_like_roberta(std::string_view kind);

/// What `read_folder` gives, from the metadata of a GGUF file.
Json read_gguf_tokenizer(const Json& metadata);

}  // namespace weft::text
