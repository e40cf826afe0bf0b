#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "model.h"
#include "unicode.h"

namespace weft::text {
namespace {

/// `tokenizers` reads a number as its digits over a power of ten, which is often wrong in the last place.
/// That place decides between paths that hold the same tokens in another order, as for a row of dashes.
double as_the_package_reads(double score) {
  std::string digits = fmt::format("{}", std::abs(score));
  const size_t point = digits.find('.');
  if (point == std::string::npos || digits.find('e') != std::string::npos) return score;
  digits.erase(point, 1);
  return std::copysign(static_cast<double>(std::stoull(digits)) / std::pow(10.0, digits.size() - point),
                       score);
}

class Unigram {
 public:
  Unigram(const Json& json, const Vocabulary& vocabulary)
      : vocabulary_(&vocabulary), falls_back_to_bytes_(json["byte_fallback"].flag(false)) {
    std::vector<double> scores;
    for (const Json& item : json["vocab"].items())
      scores.push_back(as_the_package_reads(item.items()[1].number()));
    if (scores.empty()) json["vocab"].fail("it is empty");
    unknown_score_ = std::ranges::min(scores) - unknown_penalty;
    if (json["unk_id"]) unknown_ = json["unk_id"].index();
    if (unknown_ >= std::ssize(scores)) json["unk_id"].fail("it is not in the vocabulary");
    for (const auto& [text, id] : vocabulary.ids()) sorted_.push_back({text, id, scores[id]});
    std::ranges::sort(sorted_, {}, &Entry::text);
  }

  std::vector<Subword> operator()(const std::string& word) const {
    std::vector<Subword> tokens;
    for (const auto& [id, begin, end] : likeliest(word)) {
      if (id != unknown_) {
        tokens.push_back({id, begin, end});
        continue;
      }
      const std::string text = word.substr(begin, end - begin);
      const std::optional<int64_t> whole = vocabulary_->find(text);
      if (const auto bytes = falls_back_to_bytes_ && !whole ? vocabulary_->find_bytes(text) : std::nullopt)
        for (const int64_t byte : *bytes) tokens.push_back({byte, begin, end});
      else if (whole || unknown_ >= 0)
        tokens.push_back({whole.value_or(unknown_), begin, end});
      else
        fail_for_unknown(text);
    }
    return tokens;
  }

 private:
  /// SentencePiece scores an unknown character this much below the rarest token.
  static constexpr double unknown_penalty = 10;

  struct Entry {
    std::string_view text;
    int64_t id;
    double score;
  };

  /// Visits the tokens that `text` starts with, the shortest first.
  void for_prefixes(std::string_view text, const auto& visit) const {
    std::ranges::subrange rivals(sorted_);
    for (size_t at = 0; at < text.size() && !rivals.empty(); ++at) {
      const auto byte_of = [at](std::string_view each) {
        return at < each.size() ? static_cast<uint8_t>(each[at]) : -1;
      };
      rivals = std::ranges::equal_range(rivals, byte_of(text), {},
                                        [&](const Entry& entry) { return byte_of(entry.text); });
      if (!rivals.empty() && rivals.front().text.size() == at + 1) visit(rivals.front());
    }
  }

  /// Viterbi's path, with each run of unknown characters as one token.
  std::vector<Subword> likeliest(std::string_view word) const {
    struct Path {
      double score = 0;
      int64_t last = 0;
      size_t length = 0;  // of the last token; 0 until a path ends here
    };
    std::vector<Path> best(word.size() + 1);
    for (size_t begin = 0; begin < word.size(); begin += character_at(word, begin).size()) {
      const std::string_view character = character_at(word, begin);
      bool is_known = false;
      const auto offer = [&](const Entry& entry) {
        const Path path{best[begin].score + entry.score, entry.id, entry.text.size()};
        if (Path& rival = best[begin + path.length]; rival.length == 0 || path.score > rival.score)
          rival = path;
        is_known |= path.length == character.size();
      };
      for_prefixes(word.substr(begin), offer);
      if (!is_known) offer(Entry{character, unknown_, unknown_score_});
    }
    std::vector<Subword> tokens;
    for (size_t end = word.size(); end > 0; end = tokens.back().begin) {
      const Path& path = best[end];
      if (path.last == unknown_ && !tokens.empty() && tokens.back().id == unknown_)
        tokens.back().begin -= path.length;
      else
        tokens.push_back({path.last, end - path.length, end});
    }
    std::ranges::reverse(tokens);
    return tokens;
  }

  const Vocabulary* vocabulary_;
  std::vector<Entry> sorted_;
  int64_t unknown_ = -1;
  double unknown_score_ = 0;
  bool falls_back_to_bytes_;
};

}  // namespace

SubwordModel read_unigram(const Json& json, const Vocabulary& vocabulary) {
  return Unigram(json, vocabulary);
}

}  // namespace weft::text
