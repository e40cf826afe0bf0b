#include <fmt/core.h>

#include <queue>

#include "model.h"
#include "unicode.h"

namespace weft::text {
namespace {

int64_t key_of(int64_t left, int64_t right) { return left << 32 | right; }

/// A merge is written as "a b", or as ["a", "b"].
std::pair<std::string, std::string> halves_of(const Json& merge) {
  if (merge.is_array()) {
    const std::vector<Json> halves = merge.items();
    if (halves.size() != 2) merge.fail("expected two tokens");
    return {halves[0].text(), halves[1].text()};
  }
  const std::string& text = merge.text();
  const size_t space = text.find(' ');
  if (space == std::string::npos) merge.fail("expected two tokens with a space between them");
  return {text.substr(0, space), text.substr(space + 1)};
}

class BytePairEncoding {
 public:
  BytePairEncoding(const Json& json, const Vocabulary& vocabulary)
      : vocabulary_(&vocabulary),
        falls_back_to_bytes_(json["byte_fallback"].flag(false)),
        fuses_unknown_(json["fuse_unk"].flag(false)),
        prefers_whole_words_(json["ignore_merges"].flag(false)) {
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"})
      if (!json[key].text("").empty()) json[key].refuse("none");
    if (json["dropout"].number(0) != 0) json["dropout"].fail("dropping merges is not supported");

    const auto known = [&](const Json& place, const std::string& token) {
      const std::optional<int64_t> id = vocabulary.find(token);
      if (!id) place.fail(fmt::format("'{}' is not in the vocabulary", token));
      return *id;
    };
    if (const Json unknown = json["unk_token"]) unknown_ = vocabulary.find(unknown.text());
    for (int64_t rank = 0; const Json& merge : json["merges"].items()) {
      const auto [left, right] = halves_of(merge);
      const int64_t first = known(merge, left), second = known(merge, right);
      merges_[key_of(first, second)] = {rank++, known(merge, left + right)};
    }
  }

  std::vector<Subword> operator()(const std::string& word) const {
    if (const std::optional<int64_t> whole = prefers_whole_words_ ? vocabulary_->find(word) : std::nullopt)
      return {{*whole, 0, word.size()}};
    return merged(characters_of(word));
  }

 private:
  struct Merge {
    int64_t rank, result;
  };

  std::vector<Subword> characters_of(std::string_view word) const {
    std::vector<Subword> tokens;
    bool follows_unknown = false;
    for (size_t begin = 0; begin < word.size(); begin = tokens.back().end) {
      const std::string character(character_at(word, begin));
      const size_t end = begin + character.size();
      const bool fuses = std::exchange(follows_unknown, false) && fuses_unknown_;
      if (const std::optional<int64_t> id = vocabulary_->find(character)) {
        tokens.push_back({*id, begin, end});
      } else if (const auto bytes =
                     falls_back_to_bytes_ ? vocabulary_->find_bytes(character) : std::nullopt) {
        for (const int64_t byte : *bytes) tokens.push_back({byte, begin, end});
      } else {
        if (!unknown_) fail_for_unknown(from_visible(character).value_or(character));
        if (!fuses) tokens.push_back({*unknown_, begin, end});
        tokens.back().end = end;
        follows_unknown = true;
      }
    }
    return tokens;
  }

  // A list of symbols and a heap of candidates keep it at n log n, which matters where a whole text is one
  // word.
  std::vector<Subword> merged(std::vector<Subword> symbols) const {
    constexpr int64_t gone = -1;
    const int64_t count = std::ssize(symbols);
    std::vector<int64_t> before(count), after(count);
    const auto merge_at = [&](int64_t left) -> const Merge* {
      if (left < 0 || symbols[left].id == gone || after[left] == count) return nullptr;
      const auto found = merges_.find(key_of(symbols[left].id, symbols[after[left]].id));
      return found == merges_.end() ? nullptr : &found->second;
    };
    using Candidate = std::pair<int64_t, int64_t>;  // a rank, and the position of the left symbol
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto offer = [&](int64_t left) {
      if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
    };
    for (int64_t i = 0; i < count; ++i) {
      before[i] = i - 1;
      after[i] = i + 1;
      offer(i);
    }
    while (!candidates.empty()) {
      const auto [rank, left] = candidates.top();
      candidates.pop();
      const Merge* merge = merge_at(left);
      if (merge == nullptr || merge->rank != rank) continue;  // a neighbour has merged since
      symbols[left] = {merge->result, symbols[left].begin, symbols[after[left]].end};
      symbols[after[left]].id = gone;
      after[left] = after[after[left]];
      if (after[left] < count) before[after[left]] = left;
      offer(before[left]);
      offer(left);
    }
    std::erase_if(symbols, [](const Subword& symbol) { return symbol.id == gone; });
    return symbols;
  }

  const Vocabulary* vocabulary_;
  std::unordered_map<int64_t, Merge> merges_;
  std::optional<int64_t> unknown_;
  bool falls_back_to_bytes_, fuses_unknown_, prefers_whole_words_;
};

}  // namespace

SubwordModel read_bpe(const Json& json, const Vocabulary& vocabulary) {
  return BytePairEncoding(json, vocabulary);
}

}  // namespace weft::text
