#pragma once

#include "models/family.h"
#include "models/pooling.h"

namespace weft::models {

/// What lies behind a `Model`.
struct Pretrained {
  static const Pretrained& of(const Model& model) { return *model.parts_; }
  static Model wrap(std::shared_ptr<const Pretrained> parts) { return Model(std::move(parts)); }

  /// generation_config.json, or else config.json.
  Json generation_settings() const {
    return source.side_files.contains("generation_config.json") ? source.json("generation_config.json")
                                                                : source.config;
  }
  bool is_packed() const {
    return std::ranges::any_of(tensors, [](const auto& entry) { return !entry.second.blocks.empty(); });
  }

  Source source;  ///< whose tensors have been taken
  Task task;
  std::vector<std::string> labels;
  bool is_head_new;
  std::string prefix;  ///< as for a `Checkpoint`
  Parts parts;
  std::optional<SentencePooling> pooling;
  std::map<std::string, Weight> tensors;
  std::optional<text::Tokenizer> tokenizer;
  std::string tokenizer_fault;  ///< why there is none
};

}  // namespace weft::models
