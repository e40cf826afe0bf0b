#include <charconv>

#include "stages.h"

namespace weft::text {
namespace {

using Step = std::function<std::string(std::string token, bool is_first)>;

/// "<0x0A>" as that byte.
std::string fallen_back(std::string token, bool /*is_first*/) {
  if (token.size() != 6 || !token.starts_with("<0x") || token.back() != '>') return token;
  uint8_t byte = 0;
  const bool is_byte = std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5];
  return is_byte ? std::string(1, static_cast<char>(byte)) : token;
}

Step read_metaspace(const Json& json) {
  const std::string mark = json["replacement"].text();
  if (mark.empty()) json["replacement"].fail("expected a character");
  return [mark, was_prepended = prepend_scheme(json) != "never"](const std::string& token, bool is_first) {
    return replaced(token, mark, is_first && was_prepended ? "" : " ");
  };
}

Step read_word_piece(const Json& json) {
  return [prefix = json["prefix"].text("##"), cleans = json["cleanup"].flag(true)](std::string token,
                                                                                   bool is_first) {
    if (!is_first) token = token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
    if (!cleans) return token;
    for (const std::string_view spaced : {" .", " ?", " !", " ,", " n't", " 'm", " 's", " 've", " 're"})
      token = replaced(token, spaced, spaced.substr(1));
    return replaced(replaced(token, " ' ", "'"), " do not", " don't");
  };
}

}  // namespace

Spelling read_decoder(const Json& json) {
  if (!json) return {[](const std::string& token, bool is_first) { return is_first ? token : " " + token; }};
  // Only in this order can a token be spelled without its neighbours, as streaming needs.
  enum class Phase : uint8_t { characters, bytes, fused } phase = Phase::characters;
  Spelling spelling;
  std::vector<Step> steps;
  for (const Json& step : steps_of(json, "decoders")) {
    const std::string type = step["type"].text();
    if (type == "Replace" && phase == Phase::characters) {
      steps.emplace_back([replace = read_replace(step)](const std::string& token, bool) {
        return replace(AlignedText(token)).text();
      });
    } else if (type == "Metaspace" && phase == Phase::characters) {
      steps.push_back(read_metaspace(step));
    } else if (type == "WordPiece" && phase == Phase::characters) {
      steps.push_back(read_word_piece(step));
    } else if (type == "ByteLevel" && phase == Phase::characters) {
      steps.emplace_back([](const std::string& token, bool) { return from_visible(token).value_or(token); });
      phase = Phase::fused;
    } else if (type == "ByteFallback" && phase == Phase::characters) {
      steps.emplace_back(fallen_back);
      phase = Phase::bytes;
    } else if (type == "Fuse") {
      phase = Phase::fused;
    } else if (type == "Strip" && phase == Phase::fused && step["content"].text() == " " &&
               step["stop"].index() == 0) {
      spelling.leading_spaces += step["start"].index();
    } else {
      step["type"].refuse(
          "Metaspace, Replace or WordPiece, and then ByteLevel, or ByteFallback, Fuse and a Strip of leading "
          "spaces in this order");
    }
  }
  spelling.bytes_of = [steps = std::move(steps)](std::string token, bool is_first) {
    for (const Step& step : steps) token = step(std::move(token), is_first);
    return token;
  };
  return spelling;
}

}  // namespace weft::text
