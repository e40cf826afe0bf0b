#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "regex.h"
#include "stages.h"
#include "weft/runtime/fail.h"

namespace weft::text {
namespace {

using Test = bool (*)(int32_t);

/// No character has a longer decomposition than U+FDFA.
using Decomposition = std::array<int32_t, 18>;

std::span<const int32_t> decompose(int32_t code, bool is_compatibility, Decomposition& parts) {
  const int options = UTF8PROC_DECOMPOSE | (is_compatibility ? UTF8PROC_COMPAT : 0);
  const auto count = utf8proc_decompose_char(code, parts.data(), std::ssize(parts),
                                             static_cast<utf8proc_option_t>(options), nullptr);
  if (count < 0 || count > std::ssize(parts)) fail("cannot normalise U+{:04X}", code);
  return std::span(parts).first(count);
}

/// One of Unicode's four normal forms. A composed character takes the origin of its first part.
AlignedText normal_form(const AlignedText& text, bool composes, bool is_compatibility) {
  struct Part {
    int32_t code;
    bool is_first;  // of its character
  };
  std::vector<Part> ordered;
  std::multimap<int, Part> marks;  // by their combining class, within which they keep their order
  const auto add_marks = [&] {
    for (const auto& entry : std::exchange(marks, {})) ordered.push_back(entry.second);
  };
  Decomposition parts{};
  for (size_t at = 0; at < text.size(); at += character_at(text.text(), at).size())
    for (const int32_t& code :
         decompose(first_code(character_at(text.text(), at)), is_compatibility, parts)) {
      const int rank = utf8proc_get_property(code)->combining_class;
      if (rank == 0) add_marks();
      marks.emplace(rank, Part{code, &code == parts.data()});
    }
  add_marks();
  // Origins do not move with the marks, so that they stay in order.
  std::vector<int32_t> codes;
  std::vector<Origin> origins;
  for (size_t next = 0; const auto [code, is_first] : ordered) {
    codes.push_back(code);
    origins.push_back(is_first || next == 0 ? text.origin(next) : origins.back());
    if (is_first) next += character_at(text.text(), next).size();
  }
  if (composes)
    codes.resize(utf8proc_normalize_utf32(
        codes.data(), std::ssize(codes), static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
  AlignedText result;
  for (size_t used = 0; const int32_t code : codes) {
    result.append(utf8_of(code), origins.at(used));
    used += decompose(code, false, parts).size();
  }
  return result;
}

AlignedText lowercase(const AlignedText& text) {
  // Only the dotted I becomes two characters.
  return text.mapped([](std::string_view, int32_t code) {
    return code == 0x130 ? "i\u0307" : utf8_of(utf8proc_tolower(code));
  });
}

AlignedText cleaned(const AlignedText& text, Test is_dropped, Test becomes_space = nullptr) {
  return text.mapped([&](std::string_view character, int32_t code) {
    return is_dropped(code) ? "" : becomes_space != nullptr && becomes_space(code) ? " " : character;
  });
}

bool is_among(int32_t code, std::initializer_list<std::pair<int32_t, int32_t>> ranges) {
  return std::ranges::any_of(ranges,
                             [&](const auto& range) { return range.first <= code && code <= range.second; });
}

bool is_mark(int32_t code) { return utf8proc_category_string(code)[0] == 'M'; }
bool is_accent(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_MN; }

bool is_bert_control(int32_t code) {
  return code == 0xFFFD ||
         (utf8proc_category(code) >= UTF8PROC_CATEGORY_CC && code != '\t' && code != '\n' && code != '\r');
}

bool is_ideograph(int32_t code) {
  return is_among(code, {{0x3400, 0x4DBF},
                         {0x4E00, 0x9FFF},
                         {0xF900, 0xFAFF},
                         {0x20000, 0x2A6DF},
                         {0x2A700, 0x2B81F},
                         {0x2B920, 0x2CEAF},
                         {0x2F800, 0x2FA1F}});
}

bool is_nmt_control(int32_t code) {
  return is_among(code, {{1, 8}, {0xB, 0xB}, {0xE, 0x1F}, {0x7F, 0x7F}, {0x8F, 0x8F}, {0x9F, 0x9F}});
}

bool is_nmt_space(int32_t code) {
  return is_among(code, {{9, 0xD},
                         {0x1680, 0x1680},
                         {0x200B, 0x200F},
                         {0x2028, 0x2029},
                         {0x2581, 0x2581},
                         {0xFEFF, 0xFEFF},
                         {0xFFFD, 0xFFFD}});
}

Normalizer read_bert(const Json& json) {
  const bool cleans = json["clean_text"].flag(true), spaces = json["handle_chinese_chars"].flag(true),
             lowers = json["lowercase"].flag(true), strips = json["strip_accents"].flag(lowers);
  return [=](AlignedText text) {
    if (cleans) text = cleaned(text, is_bert_control, is_space);
    if (spaces)
      text = text.mapped([](std::string_view character, int32_t code) {
        return is_ideograph(code) ? fmt::format(" {} ", character) : std::string(character);
      });
    if (strips) text = cleaned(normal_form(text, false, false), is_accent);
    return lowers ? lowercase(text) : text;
  };
}

Normalizer read_strip(const Json& json) {
  return [left = json["strip_left"].flag(true), right = json["strip_right"].flag(true)](
             const AlignedText& text) { return text.part(stripped(text.text(), left, right, is_space)); };
}

Normalizer read_step(const Json& json) {
  const std::string type = json["type"].text();
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
    return [=](const AlignedText& text) { return normal_form(text, type.back() == 'C', type[2] == 'K'); };
  if (type == "BertNormalizer") return read_bert(json);
  if (type == "Lowercase") return lowercase;
  if (type == "Nmt")
    return [](const AlignedText& text) { return cleaned(text, is_nmt_control, is_nmt_space); };
  if (type == "Precompiled") return read_precompiled(json);
  if (type == "Prepend")
    return [prefix = json["prepend"].text()](const AlignedText& text) { return text.prefixed(prefix); };
  if (type == "Replace") return read_replace(json);
  if (type == "Strip") return read_strip(json);
  if (type == "StripAccents") return [](const AlignedText& text) { return cleaned(text, is_mark); };
  json["type"].refuse(
      "BertNormalizer, Lowercase, NFC, NFD, NFKC, NFKD, Nmt, Precompiled, Prepend, Replace, Strip or "
      "StripAccents");
}

}  // namespace

Normalizer read_replace(const Json& json) {
  return [pattern = Regex::read(json["pattern"]), content = json["content"].text()](const AlignedText& text) {
    AlignedText result;
    for (const auto& [stretch, is_match] : pattern.split(text.text()))
      if (is_match)
        result.append(content, text.origin(std::max<size_t>(text.place_of(stretch) + stretch.size(), 1) - 1));
      else
        result.append(text, stretch);
    return result;
  };
}

Normalizer read_normalizer(const Json& json) {
  std::vector<Normalizer> steps;
  std::ranges::transform(steps_of(json, "normalizers"), std::back_inserter(steps), read_step);
  return [steps = std::move(steps)](AlignedText text) {
    for (const Normalizer& step : steps) text = step(std::move(text));
    return text;
  };
}

}  // namespace weft::text
