#pragma once

// The stages of a tokenizer.json around its model. Each reader takes that stage's member, which may be null,
// and refuses by name what it does not know.

#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "aligned_text.h"
#include "weft/runtime/json.h"

namespace weft::text {

/// The steps of a stage, with each "Sequence" replaced by those in its member `list`.
inline std::vector<Json> steps_of(const Json& json, const std::string& list) {
  if (!json) return {};
  if (json["type"].text() != "Sequence") return {json};
  std::vector<Json> steps;
  for (const Json& item : json[list].items())
    std::ranges::move(steps_of(item, list), std::back_inserter(steps));
  return steps;
}

using Normalizer = std::function<AlignedText(AlignedText)>;
Normalizer read_normalizer(const Json& json);
/// A step of the type "Replace", which decoders have too.
Normalizer read_replace(const Json& json);
/// A step of the type "Precompiled": SentencePiece's table of replacements.
Normalizer read_precompiled(const Json& json);

using OnWord = std::function<void(const AlignedText&)>;
/// Cuts a stretch between added tokens into the words that the model encodes one by one. None is empty.
using PreTokenizer = std::function<void(const AlignedText&, const OnWord&)>;
PreTokenizer read_pre_tokenizer(const Json& json);
/// When a step of the type "Metaspace" starts a text with its mark: "always", "first" or "never".
std::string prepend_scheme(const Json& metaspace);

struct PostProcessor {
  /// A special token, or else the place of the first or the second text.
  struct Item {
    std::optional<int64_t> token;
    int text = 0;
    int64_t type = 0;
  };
  std::vector<Item> single{{}}, pair{{}, {.text = 1, .type = 1}};
  /// Whether a token's offsets leave out its spaces, and whether one space that starts the text is spared.
  bool trims_offsets = false, spares_prefix_space = false;
};
PostProcessor read_post_processor(const Json& json);

/// How tokens turn back into text.
struct Spelling {
  /// The bytes of a token, which need not be whole characters.
  std::function<std::string(std::string token, bool is_first)> bytes_of;
  /// How many spaces are dropped from the start of a text.
  int64_t leading_spaces = 0;
};
Spelling read_decoder(const Json& json);

}  // namespace weft::text
