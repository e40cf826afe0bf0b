#include <fmt/core.h>

#include "regex.h"
#include "stages.h"

namespace weft::text {
namespace {

/// Each step calls the next, so their number bounds the stack.
constexpr size_t most_steps = 64;
/// Unicode's, and the symbols of ASCII.
constexpr std::string_view punctuation = R"(\p{P}$+<=>^`|~)";

/// What becomes of the matches when a text is split at them.
enum class Behavior : uint8_t { isolated, removed, merged_with_previous, merged_with_next, contiguous };

Behavior read_behavior(const Json& json) {
  const std::string name = json.text("Isolated");
  if (name == "Isolated") return Behavior::isolated;
  if (name == "Removed") return Behavior::removed;
  if (name == "MergedWithPrevious") return Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Behavior::merged_with_next;
  if (name == "Contiguous") return Behavior::contiguous;
  json.refuse("Isolated, Removed, MergedWithPrevious, MergedWithNext or Contiguous");
}

PreTokenizer splitting(const Regex& pattern, Behavior behavior, bool inverts = false) {
  return [=](const AlignedText& text, const OnWord& on_word) {
    std::vector<std::string_view> words;
    bool was_match = false;
    for (const Regex::Stretch& stretch : pattern.split(text.text())) {
      const bool is_match = stretch.is_match != inverts;
      const bool joins = (behavior == Behavior::merged_with_previous && is_match && !was_match) ||
                         (behavior == Behavior::merged_with_next && !is_match && was_match) ||
                         (behavior == Behavior::contiguous && is_match == was_match);
      if (joins && !words.empty())
        words.back() = {words.back().begin(), stretch.text.end()};
      else if (!is_match || behavior != Behavior::removed)
        words.push_back(stretch.text);
      was_match = is_match;
    }
    for (const std::string_view word : words)
      if (!word.empty()) on_word(text.part(word));
  };
}

/// The words are the matches.
PreTokenizer matching(std::string_view pattern) { return splitting(Regex(pattern), Behavior::removed, true); }

void keep_whole(const AlignedText& text, const OnWord& on_word) { on_word(text); }

PreTokenizer read_byte_level(const Json& json) {
  // The format leaves GPT-2's pattern implicit.
  const Regex pattern(R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)");
  const PreTokenizer split =
      json["use_regex"].flag(true) ? splitting(pattern, Behavior::isolated) : keep_whole;
  return [split, adds_space = json["add_prefix_space"].flag(true)](const AlignedText& text,
                                                                   const OnWord& on_word) {
    split(text.prefixed(adds_space && !text.text().starts_with(' ') ? " " : ""),
          [&](const AlignedText& word) {
            on_word(word.mapped([](std::string_view character, int32_t) { return to_visible(character); }));
          });
  };
}

/// SentencePiece's way: a mark stands for each space, and may start the text.
PreTokenizer read_metaspace(const Json& json) {
  const std::string mark = json["replacement"].text(), scheme = prepend_scheme(json);
  if (mark.empty()) json["replacement"].fail("expected a character");
  const PreTokenizer split = json["split"].flag(true)
                                 ? splitting(Regex(Regex::escaped(mark)), Behavior::merged_with_next)
                                 : keep_whole;
  return [=](const AlignedText& text, const OnWord& on_word) {
    const AlignedText marked = text.mapped([&](std::string_view character, int32_t code) {
      return code == ' ' ? std::string_view(mark) : character;
    });
    const bool prepends = scheme == "always" || (scheme == "first" && text.origin(0).begin == 0);
    split(marked.prefixed(prepends && !marked.text().starts_with(mark) ? mark : ""), on_word);
  };
}

PreTokenizer read_step(const Json& json) {
  const std::string type = json["type"].text();
  if (type == "BertPreTokenizer") return matching(fmt::format(R"([{0}]|[^\s{0}]+)", punctuation));
  if (type == "ByteLevel") return read_byte_level(json);
  if (type == "CharDelimiterSplit")
    return splitting(Regex(Regex::escaped(json["delimiter"].text())), Behavior::removed);
  if (type == "Digits")
    return splitting(Regex(json["individual_digits"].flag(false) ? R"(\p{N})" : R"(\p{N}+)"),
                     Behavior::isolated);
  if (type == "Metaspace") return read_metaspace(json);
  if (type == "Punctuation")
    return splitting(Regex(fmt::format("[{}]", punctuation)), read_behavior(json["behavior"]));
  if (type == "Split")
    return splitting(Regex::read(json["pattern"]), read_behavior(json["behavior"]),
                     json["invert"].flag(false));
  if (type == "Whitespace") return matching(fmt::format(R"([{0}]+|[^{0}\s]+)", Regex::word_characters));
  if (type == "WhitespaceSplit") return matching(R"(\S+)");
  json["type"].refuse(
      "BertPreTokenizer, ByteLevel, CharDelimiterSplit, Digits, Metaspace, Punctuation, Split, Whitespace or "
      "WhitespaceSplit");
}

}  // namespace

std::string prepend_scheme(const Json& metaspace) {
  std::string scheme =
      metaspace["prepend_scheme"].text(metaspace["add_prefix_space"].flag(true) ? "always" : "never");
  if (scheme != "always" && scheme != "first" && scheme != "never")
    metaspace["prepend_scheme"].refuse("always, first or never");
  return scheme;
}

PreTokenizer read_pre_tokenizer(const Json& json) {
  const std::vector<Json> steps = steps_of(json, "pretokenizers");
  if (steps.size() > most_steps) json.fail(fmt::format("it has more than {} steps", most_steps));
  PreTokenizer all = keep_whole;
  for (const Json& step : steps)
    all = [before = std::move(all), next = read_step(step)](const AlignedText& text, const OnWord& on_word) {
      before(text, [&](const AlignedText& word) { next(word, on_word); });
    };
  return all;
}

}  // namespace weft::text
