#include "generate/tokenizer/bpe.h"

#include <weft/runtime/fail.h>
#include <weft/runtime/printable.h>

#include <algorithm>
#include <iterator>
#include <queue>
#include <tuple>

#include "generate/tokenizer/unicode.h"

namespace example {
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

}  // namespace

BytePairEncoding::BytePairEncoding(const Json& model)
    : falls_back_to_bytes_(model["byte_fallback"].flag(false)),
      fuses_unknown_(model["fuse_unk"].flag(false)),
      prefers_whole_words_(model["ignore_merges"].flag(false)) {
  // Old files name no type.
  if (model["type"].text("BPE") != "BPE") model["type"].refuse("BPE");
  if (!model["merges"]) model.fail("there are no merges, and only BPE is supported");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"})
    if (!model[key].text("").empty()) model[key].refuse("none");
  if (model["dropout"].number(0) != 0) model["dropout"].fail("dropping merges is not supported");

  for (const auto& [token, id] : model["vocab"].members()) vocabulary_.emplace(token, id.index());
  const auto known = [&](const Json& place, const std::string& token) {
    const std::optional<int64_t> id = find(token);
    if (!id) place.fail(fmt::format("'{}' is not in the vocabulary", token));
    return *id;
  };
  if (const Json unknown = model["unk_token"]) unknown_ = find(unknown.text());
  for (int64_t rank = 0; const Json& merge : model["merges"].items()) {
    const auto [left, right] = halves_of(merge);
    const int64_t first = known(merge, left), second = known(merge, right);
    merges_[key_of(first, second)] = {rank++, known(merge, left + right)};
  }
}

std::optional<int64_t> BytePairEncoding::find(const std::string& token) const {
  const auto found = vocabulary_.find(token);
  return found == vocabulary_.end() ? std::nullopt : std::optional(found->second);
}

const BytePairEncoding::Merge* BytePairEncoding::merge_of(int64_t left, int64_t right) const {
  const auto found = merges_.find(key_of(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

std::vector<int64_t> BytePairEncoding::characters_of(std::string_view word) const {
  std::vector<int64_t> tokens;
  bool follows_unknown = false;
  while (!word.empty()) {
    const std::string character(first_character(word));
    word.remove_prefix(character.size());
    std::vector<int64_t> own{find(character).value_or(-1)};
    if (own[0] < 0 && falls_back_to_bytes_) {
      own.clear();
      std::ranges::transform(character, std::back_inserter(own), [&](uint8_t byte) {
        return find(fmt::format("<0x{:02X}>", byte)).value_or(-1);
      });
    }
    const bool is_unknown = std::ranges::count(own, -1) > 0;
    if (!is_unknown)
      tokens.insert(tokens.end(), own.begin(), own.end());
    else if (!unknown_)
      weft::fail("the tokenizer has no token for '{}'",
                 weft::printable(from_visible(character).value_or(character)));
    else if (!follows_unknown || !fuses_unknown_)
      tokens.push_back(*unknown_);
    follows_unknown = is_unknown;
  }
  return tokens;
}

// A list of symbols and a heap of candidates keep it at n log n, which matters where a whole text is one
// word.
void BytePairEncoding::encode(const std::string& word, std::vector<int64_t>& tokens) const {
  if (const std::optional<int64_t> whole = prefers_whole_words_ ? find(word) : std::nullopt)
    return tokens.push_back(*whole);

  constexpr int64_t gone = -1;
  std::vector<int64_t> symbols = characters_of(word);
  const int64_t count = std::ssize(symbols);
  std::vector<int64_t> before(count), after(count);
  const auto merge_at = [&](int64_t left) {
    const bool is_pair = left >= 0 && symbols[left] != gone && after[left] < count;
    return is_pair ? merge_of(symbols[left], symbols[after[left]]) : nullptr;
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
    symbols[left] = merge->result;
    symbols[after[left]] = gone;
    after[left] = after[after[left]];
    if (after[left] < count) before[after[left]] = left;
    offer(before[left]);
    offer(left);
  }
  std::ranges::remove_copy(symbols, std::back_inserter(tokens), gone);
}

}  // namespace example
