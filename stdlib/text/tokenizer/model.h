#pragma once

// The "model" of a tokenizer.json, which cuts a word into tokens.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "weft/runtime/json.h"

namespace weft::text {

class Vocabulary {
 public:
  /// From an object of ids, or from Unigram's list of tokens with their scores.
  explicit Vocabulary(const Json& json);

  std::optional<int64_t> find(const std::string& token) const;
  /// The tokens such as "<0x0A>" for each byte, if it has them all.
  std::optional<std::vector<int64_t>> find_bytes(std::string_view bytes) const;
  const std::unordered_map<std::string, int64_t>& ids() const { return ids_; }

 private:
  std::unordered_map<std::string, int64_t> ids_;
};

/// A token, and its bytes in the word.
struct Subword {
  int64_t id;
  size_t begin, end;
};

/// The tokens of a word that is not empty. Throws for text that the vocabulary has no way to write.
using SubwordModel = std::function<std::vector<Subword>(const std::string& word)>;

// The vocabulary must outlive the model.

SubwordModel read_model(const Json& json, const Vocabulary& vocabulary);
/// Byte-pair encoding: a word starts as its characters, and neighbours merge in the order of a list.
SubwordModel read_bpe(const Json& json, const Vocabulary& vocabulary);
/// From left to right, the longest token that fits.
SubwordModel read_word_piece(const Json& json, const Vocabulary& vocabulary);
/// The tokens whose scores have the largest sum.
SubwordModel read_unigram(const Json& json, const Vocabulary& vocabulary);

[[noreturn]] void fail_for_unknown(std::string_view text);

}  // namespace weft::text
