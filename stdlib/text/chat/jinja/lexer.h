#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::text::jinja {

struct Token {
  /// A `word` is a name, an operator or the edge of a tag: "{{", "}}", "{%" or "%}".
  enum class Kind : uint8_t { text, word, number, string, end } kind;
  std::string text;
  int64_t line;
};

/// A template's tokens, from left to right. Comments, and the white space that tags remove, are gone.
class Tokens {
 public:
  explicit Tokens(std::string_view source);

  const Token& peek(size_t ahead = 0) const { return all_[std::min(at_ + ahead, all_.size() - 1)]; }
  const Token& take();
  bool is_at(std::string_view word, size_t ahead = 0) const {
    return peek(ahead).kind == Token::Kind::word && peek(ahead).text == word;
  }
  bool is_at_name() const;
  /// Takes the next token if it is this word.
  bool accept(std::string_view word);
  void expect(std::string_view word);
  std::string take_name();
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  std::vector<Token> all_;
  size_t at_ = 0;
};

}  // namespace weft::text::jinja
