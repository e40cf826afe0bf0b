#include <algorithm>

#include "model.h"
#include "unicode.h"

namespace weft::text {

SubwordModel read_word_piece(const Json& json, const Vocabulary& vocabulary) {
  const std::string prefix = json["continuing_subword_prefix"].text("##");
  const std::optional<int64_t> unknown = vocabulary.find(json["unk_token"].text("[UNK]"));
  const int64_t most_characters = json["max_input_chars_per_word"].index(100);
  size_t longest = 0;
  for (const auto& [token, id] : vocabulary.ids()) longest = std::max(longest, token.size());

  return [=, &vocabulary](const std::string& word) {
    const auto whole_unknown = [&] {
      if (!unknown) fail_for_unknown(word);
      return std::vector<Subword>{{*unknown, 0, word.size()}};
    };
    if (count_characters(word) > most_characters) return whole_unknown();
    std::vector<Subword> tokens;
    for (size_t begin = 0; begin < word.size(); begin = tokens.back().end) {
      std::string candidate = (begin > 0 ? prefix : "") + word.substr(begin, longest);
      size_t end = std::min(word.size(), begin + longest);
      std::optional<int64_t> id;
      for (; end > begin; --end, candidate.pop_back()) {
        id = vocabulary.find(candidate);
        if (id) break;
      }
      if (!id) return whole_unknown();
      tokens.push_back({*id, begin, end});
    }
    return tokens;
  };
}

}  // namespace weft::text
