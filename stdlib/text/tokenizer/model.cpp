#include "model.h"

#include "weft/printable.h"
#include "weft/runtime/fail.h"

namespace weft::text {

Vocabulary::Vocabulary(const Json& json) {
  if (!json.is_array()) {
    for (const auto& [token, id] : json.members()) ids_.emplace(token, id.index());
    return;
  }
  for (int64_t id = 0; const Json& item : json.items()) {
    const std::vector<Json> halves = item.items();
    if (halves.size() != 2) item.fail("expected a token and its score");
    ids_[halves[0].text()] = id++;
  }
}

std::optional<int64_t> Vocabulary::find(const std::string& token) const {
  const auto found = ids_.find(token);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::vector<int64_t>> Vocabulary::find_bytes(std::string_view bytes) const {
  std::vector<int64_t> tokens;
  for (const uint8_t byte : bytes) {
    const std::optional<int64_t> token = find(fmt::format("<0x{:02X}>", byte));
    if (!token) return std::nullopt;
    tokens.push_back(*token);
  }
  return tokens;
}

SubwordModel read_model(const Json& json, const Vocabulary& vocabulary) {
  // Old files name no type.
  const std::string type = json["type"].text(json["merges"]             ? "BPE"
                                             : json["vocab"].is_array() ? "Unigram"
                                                                        : "WordPiece");
  if (type == "BPE") return read_bpe(json, vocabulary);
  if (type == "WordPiece") return read_word_piece(json, vocabulary);
  if (type == "Unigram") return read_unigram(json, vocabulary);
  json["type"].refuse("BPE, WordPiece or Unigram");
}

void fail_for_unknown(std::string_view text) {
  fail("the tokenizer has no token for '{}'", printable(text.substr(0, 100)));
}

}  // namespace weft::text
