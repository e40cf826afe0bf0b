#include "pipeline.h"

#include <algorithm>
#include <array>

#include "weft/runtime/fail.h"

namespace weft::text {
namespace {

constexpr size_t most_bytes = size_t{1} << 28;
constexpr int32_t visible_space = 0x120;

/// Without as many characters at each end as the token has spaces there.
Origin trimmed(Origin origin, std::string_view token, std::string_view text, bool spares_one_space) {
  const auto spaces = [&](bool on_left) {
    const auto is_blank = [](int32_t code) { return code == visible_space || is_space(code); };
    return count_characters(token) - count_characters(stripped(token, on_left, !on_left, is_blank));
  };
  const int64_t leading = spaces(true), trailing = spaces(false);
  for (int64_t i = spares_one_space && leading == 1 ? 1 : 0; i < leading && origin.begin < origin.end; ++i)
    origin.begin += character_at(text, origin.begin).size();
  for (int64_t i = 0; i < trailing && origin.begin < origin.end; ++i)
    origin.end -= character_before(text, origin.end).size();
  return origin;
}

/// How many tokens of each text are kept, if there is `room` for no more.
std::array<int64_t, 2> kept_lengths(std::array<int64_t, 2> lengths, int64_t room, Truncation truncation) {
  const int64_t excess = lengths[0] + lengths[1] - room;
  if (excess <= 0) return lengths;
  if (truncation != Truncation::longest_first) {
    const bool is_first = truncation == Truncation::only_first;
    int64_t& length = lengths[is_first ? 0 : 1];
    if (length <= excess)
      fail("encode: {} tokens are too many for max_length, but the {} text has only {}", excess,
           is_first ? "first" : "second", length);
    length -= excess;
    return lengths;
  }
  const size_t longer = lengths[0] > lengths[1] ? 0 : 1;
  lengths[1 - longer] = std::min(lengths[1 - longer], room / 2);
  lengths[longer] = room - lengths[1 - longer];
  return lengths;
}

}  // namespace

Pipeline::Pipeline(const Json& json)
    : vocabulary_(json["model"]["vocab"]),
      model_(read_model(json["model"], vocabulary_)),
      normalize_(read_normalizer(json["normalizer"])),
      pre_tokenize_(read_pre_tokenizer(json["pre_tokenizer"])),
      frame_(read_post_processor(json["post_processor"])),
      spelling_(read_decoder(json["decoder"])) {
  for (const auto& [token, id] : vocabulary_.ids()) tokens_[id] = {token};
  for (const Json& added : json["added_tokens"] ? json["added_tokens"].items() : std::vector<Json>()) {
    const bool is_special = added["special"].flag(false),
               is_normalized = added["normalized"].flag(!is_special);
    const std::string content = added["content"].text();
    const AddedToken token{.content = is_normalized ? normalize_(AlignedText(content)).text() : content,
                           .id = added["id"].index(),
                           .is_special = is_special,
                           .is_single_word = added["single_word"].flag(false),
                           .strips_left = added["lstrip"].flag(false),
                           .strips_right = added["rstrip"].flag(false)};
    if (token.content.empty()) added["content"].fail("expected some text");
    (is_normalized ? normalized_tokens_ : raw_tokens_).add(token);
    tokens_[token.id] = {token.content, is_special};
    added_ids_[content] = token.id;
  }
  for (const auto& entry : tokens_) size_ = std::max(size_, entry.first + 1);
}

Encoding Pipeline::tokens_of(std::string_view text, const AddedTokens::IsPlain& is_plain) const {
  if (text.size() > most_bytes)
    fail("encode: the text has {} bytes, and the limit is {}", text.size(), most_bytes);
  expect_utf8(text);
  Encoding result;
  const auto add = [&](int64_t id, const AlignedText& within, std::string_view token) {
    Origin origin = within.origin(within.place_of(token), within.place_of(token) + token.size());
    if (frame_.trims_offsets)
      origin = trimmed(origin, token, text,
                       frame_.spares_prefix_space && (result.ids.empty() || origin.begin == 0));
    result.ids.push_back(id);
    result.offsets.push_back({0, origin.begin, origin.end});
  };
  const auto add_word = [&](const AlignedText& word) {
    for (const auto [id, begin, end] : model_(word.text()))
      add(id, word, std::string_view(word.text()).substr(begin, end - begin));
  };
  const auto split = [&](const AddedTokens& tokens, const AlignedText& whole, const auto& on_text) {
    for (const auto& [token, piece] :
         tokens.split(whole.text(), [&](const AddedToken& found, size_t begin, size_t end) {
           return is_plain(found, whole.origin(begin).begin, whole.origin(end - 1).end);
         }))
      if (token)
        add(*token, whole, piece);
      else
        on_text(whole.part(piece));
  };
  split(raw_tokens_, AlignedText(text), [&](AlignedText raw) {
    split(normalized_tokens_, normalize_(std::move(raw)),
          [&](const AlignedText& piece) { pre_tokenize_(piece, add_word); });
  });
  return result;
}

Encoding Pipeline::joined(const std::vector<Encoding>& texts, const EncodeOptions& options,
                          bool truncates_left) const {
  std::vector<PostProcessor::Item> items = texts.size() == 1 ? frame_.single : frame_.pair;
  if (!options.add_special_tokens)
    std::erase_if(items, [](const auto& item) { return item.token.has_value(); });
  std::array<int64_t, 2> lengths{std::ssize(texts[0].ids), texts.size() == 2 ? std::ssize(texts[1].ids) : 0};
  if (options.max_length != 0) {
    const int64_t around = std::ssize(items) - std::ssize(texts);
    if (options.max_length <= around)
      fail("encode: max_length is {}, which leaves no room beside {} special tokens", options.max_length,
           around);
    lengths = kept_lengths(lengths, options.max_length - around,
                           texts.size() == 1 ? Truncation::longest_first : options.truncation);
  }
  Encoding result;
  for (const auto& [token, position, type] : items) {
    if (token) {
      result.ids.push_back(*token);
      result.offsets.emplace_back();
    } else {
      const Encoding& text = texts[position];
      const int64_t first = truncates_left ? std::ssize(text.ids) - lengths[position] : 0;
      for (int64_t i = first; i < first + lengths[position]; ++i) {
        result.ids.push_back(text.ids[i]);
        result.offsets.push_back({position, text.offsets[i].begin, text.offsets[i].end});
      }
    }
    result.type_ids.resize(result.ids.size(), type);
  }
  return result;
}

const Pipeline::Token* Pipeline::token(int64_t id) const {
  const auto found = tokens_.find(id);
  return found == tokens_.end() ? nullptr : &found->second;
}

std::optional<int64_t> Pipeline::find(const std::string& token) const {
  const auto found = added_ids_.find(token);
  return found == added_ids_.end() ? vocabulary_.find(token) : found->second;
}

}  // namespace weft::text
