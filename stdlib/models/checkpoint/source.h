#pragma once

#include <filesystem>
#include <map>

#include "models/checkpoint/weight.h"
#include "weft/runtime/json.h"

namespace weft::models {

/// The files of a folder that a model hands on, beside its weights and config.json.
inline constexpr const char* side_file_names[] = {"1_Pooling/config.json",
                                                  "added_tokens.json",
                                                  "additional_chat_templates/tool_use.jinja",
                                                  "chat_template.jinja",
                                                  "config_sentence_transformers.json",
                                                  "generation_config.json",
                                                  "merges.txt",
                                                  "modules.json",
                                                  "normalizer.json",
                                                  "preprocessor_config.json",
                                                  "sentence_bert_config.json",
                                                  "sentencepiece.bpe.model",
                                                  "special_tokens_map.json",
                                                  "spiece.model",
                                                  "tokenizer.json",
                                                  "tokenizer.model",
                                                  "tokenizer_config.json",
                                                  "vocab.json",
                                                  "vocab.txt"};

/// The one tensor of a GGUF file that a folder has no place for. It stays only if `rope_scaling` cannot say
/// the same.
inline constexpr const char* rope_divisors = "rope_freqs.weight";

/// A model's files, in the terms of a Hugging Face folder.
struct Source {
  struct Entry {
    Weight weight;
    std::string name;  ///< as the file spells it
  };

  static Source of_folder(const std::filesystem::path& folder, bool copy);
  static Source of_gguf(const std::filesystem::path& path, bool copy);

  /// One of `side_files`, or an empty object.
  Json json(const std::string& name) const;

  std::filesystem::path path;
  Json config;
  /// For errors: the file with the tensors, and what states their shapes.
  std::string weights_file, shapes_from;
  std::map<std::string, Entry> tensors;
  /// The contents of those of `side_file_names` that are there.
  std::map<std::string, std::string> side_files;
  bool has_tokenizer = false, is_gguf = false;
  /// For errors: how the file would spell a tensor that it lacks.
  std::string (*spelling)(const std::string& name) = nullptr;
};

}  // namespace weft::models
