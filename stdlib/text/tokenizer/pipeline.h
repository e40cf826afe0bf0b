#pragma once

#include <unordered_map>

#include "added_tokens.h"
#include "model.h"
#include "stages.h"
#include "weft/text/tokenizer.h"

namespace weft::text {

/// The stages of a tokenizer.json, put together.
class Pipeline {
 public:
  explicit Pipeline(const Json& json);
  /// The model refers to the vocabulary.
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  /// The tokens of one text, with nothing around them. `is_plain` gets places in `text`.
  Encoding tokens_of(std::string_view text, const AddedTokens::IsPlain& is_plain) const;
  /// The tokens of one or two texts, cut to length and put within their special tokens.
  Encoding joined(const std::vector<Encoding>& texts, const EncodeOptions& options,
                  bool truncates_left) const;

  struct Token {
    std::string text;
    bool is_special = false;
  };
  /// Null if no token has this id.
  const Token* token(int64_t id) const;
  std::optional<int64_t> find(const std::string& token) const;
  int64_t size() const { return size_; }
  /// By their content as the file has it.
  const std::unordered_map<std::string, int64_t>& added_ids() const { return added_ids_; }
  const Spelling& spelling() const { return spelling_; }

 private:
  Vocabulary vocabulary_;
  SubwordModel model_;
  Normalizer normalize_;
  PreTokenizer pre_tokenize_;
  PostProcessor frame_;
  Spelling spelling_;
  /// Those that are looked for before the text is normalised, and those after.
  AddedTokens raw_tokens_, normalized_tokens_;
  std::unordered_map<std::string, int64_t> added_ids_;

  std::unordered_map<int64_t, Token> tokens_;
  int64_t size_ = 0;
};

}  // namespace weft::text
