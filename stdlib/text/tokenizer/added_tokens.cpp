#include "added_tokens.h"

#include <fmt/core.h>

#include <algorithm>

#include "regex.h"
#include "unicode.h"

namespace weft::text {
namespace {

bool is_in_word(std::string_view character) {
  static const Regex pattern(fmt::format("[{}]", Regex::word_characters));
  return !character.empty() && pattern.split(character)[0].is_match;
}

}  // namespace

void AddedTokens::add(const AddedToken& token) {
  tokens_.emplace(token.content, token);
  lengths_[static_cast<uint8_t>(token.content[0])].insert(token.content.size());
}

const AddedToken* AddedTokens::longest_at(std::string_view text) const {
  for (const size_t length : lengths_[static_cast<uint8_t>(text[0])])
    if (const auto found = tokens_.find(text.substr(0, length)); found != tokens_.end())
      return &found->second;
  return nullptr;
}

std::vector<AddedTokens::Piece> AddedTokens::split(std::string_view text, const IsPlain& is_plain) const {
  std::vector<Piece> pieces;
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    const AddedToken* token = longest_at(text.substr(at));
    if (token == nullptr || is_plain(*token, at, at + token->content.size())) {
      ++at;
      continue;
    }
    size_t start = std::max(at, done), end = at += token->content.size();
    if (end <= done) continue;  // the token before took it, as white space
    if (token->is_single_word &&
        (is_in_word(character_before(text, start)) || is_in_word(character_at(text, end))))
      continue;
    while (token->strips_left && start > done && is_space(first_code(character_before(text, start))))
      start -= character_before(text, start).size();
    while (token->strips_right && is_space(first_code(character_at(text, end))))
      end += character_at(text, end).size();
    if (start > done) pieces.push_back({.text = text.substr(done, start - done)});
    pieces.push_back({token->id, text.substr(start, end - start)});
    done = end;
  }
  if (done < text.size()) pieces.push_back({.text = text.substr(done)});
  return pieces;
}

}  // namespace weft::text
