// SentencePiece stores its normalisation as a size, a double-array trie of that many bytes, and then the
// replacements, each with a zero after it.

#include <utf8proc.h>

#include <cstring>
#include <memory>

#include "stages.h"

namespace weft::text {
namespace {

std::string from_base64(const Json& json) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string_view text = json.text();
  std::string bytes;
  uint32_t bits = 0, count = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const size_t value = digits.find(digit);
    if (value == std::string_view::npos) json.fail("expected Base64");
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

class Replacements {
 public:
  explicit Replacements(const Json& json) {
    const std::string bytes = from_base64(json);
    uint32_t size = 0;
    if (bytes.size() >= sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
    if (size < sizeof size || size > bytes.size() - sizeof size) json.fail("the table is cut short");
    trie_.resize(size / sizeof size);
    std::memcpy(trie_.data(), &bytes[sizeof size], trie_.size() * sizeof size);
    texts_ = bytes.substr(sizeof size + size);
    if (std::string whole = texts_; take_characters(whole, true) != texts_)
      json.fail("the replacements are not UTF-8");
  }

  /// That of the shortest key that `text` starts with, which is what `tokenizers` takes.
  std::optional<std::string_view> find(std::string_view text) const {
    size_t node = offset_of(unit(0));
    for (const uint8_t byte : text) {
      const uint32_t child = unit(node ^= byte);
      if (byte == 0 || (child & (is_value | 0xFF)) != byte) break;
      node ^= offset_of(child);
      if ((child & has_leaf) == 0) continue;
      const size_t start = unit(node) & ~is_value;
      if (start >= texts_.size() || first_code(std::string_view(texts_).substr(start)) < 0) break;
      return &texts_[start];
    }
    return std::nullopt;
  }

 private:
  static constexpr uint32_t is_value = 1U << 31, has_leaf = 1U << 8, is_far = 1U << 9;

  static size_t offset_of(uint32_t unit) { return size_t{unit >> 10} << ((unit & is_far) != 0 ? 8 : 0); }
  uint32_t unit(size_t node) const { return node < trie_.size() ? trie_[node] : ~0U; }

  std::vector<uint32_t> trie_;
  std::string texts_;
};

std::string_view first_grapheme(std::string_view text) {
  size_t end = first_character(text).size();
  for (int32_t state = 0; end < text.size(); end += character_at(text, end).size())
    if (utf8proc_grapheme_break_stateful(first_code(character_before(text, end)),
                                         first_code(text.substr(end)), &state))
      break;
  return text.substr(0, end);
}

/// Each new character takes the origin of the old one in its place, or of the last.
void append_for(AlignedText& result, const AlignedText& text, std::string_view old,
                std::string_view replacement) {
  for (size_t at = 0; at < replacement.size(); at += character_at(replacement, at).size()) {
    result.append(character_at(replacement, at), text.origin(text.place_of(old)));
    if (const size_t length = first_character(old).size(); length < old.size()) old.remove_prefix(length);
  }
}

}  // namespace

Normalizer read_precompiled(const Json& json) {
  return
      [table = std::make_shared<const Replacements>(json["precompiled_charsmap"])](const AlignedText& text) {
        constexpr size_t longest_whole = 5;  // a grapheme of more bytes is looked up by its characters
        AlignedText result;
        for (std::string_view rest = text.text(); !rest.empty();) {
          const std::string_view grapheme = first_grapheme(rest);
          rest.remove_prefix(grapheme.size());
          if (const auto whole = grapheme.size() <= longest_whole ? table->find(grapheme) : std::nullopt) {
            append_for(result, text, grapheme, *whole);
            continue;
          }
          for (size_t at = 0; at < grapheme.size(); at += character_at(grapheme, at).size()) {
            const std::string_view character = character_at(grapheme, at);
            append_for(result, text, character, table->find(character).value_or(character));
          }
        }
        return result;
      };
}

}  // namespace weft::text
