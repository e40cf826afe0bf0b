#include "lexer.h"

#include <algorithm>
#include <charconv>

#include "text/tokenizer/unicode.h"
#include "weft/printable.h"
#include "weft/runtime/fail.h"

namespace weft::text::jinja {
namespace {

using Kind = Token::Kind;

constexpr size_t most_bytes = 1 << 20;
// Expressions are parsed and evaluated by recursion, whose depth this bounds.
constexpr size_t most_tokens_in_tag = 400;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool starts_name(char letter) {
  return letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

struct Lexer {
  std::string_view take(size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    line += std::ranges::count(taken, '\n');
    return taken;
  }
  bool accept(std::string_view text) { return rest.starts_with(text) && !take(text.size()).empty(); }
  void skip_spaces() { take(rest.size() - stripped(rest, true, false, is_space).size()); }

  std::string escape() {
    constexpr std::string_view letters = "ntr\\'\"", meanings = "\n\t\r\\'\"";
    if (rest.empty()) return "";
    if (const size_t known = letters.find(rest[0]); known != std::string_view::npos) {
      take(1);
      return {meanings[known]};
    }
    const size_t digits = accept("x") ? 2 : accept("u") ? 4 : accept("U") ? 8 : 0;
    if (digits == 0 &&
        (is_digit(rest[0]) || std::string_view("abfvN").find(rest[0]) != std::string_view::npos))
      fail("line {}: the escape '\\{}' is not supported", line, rest[0]);
    if (digits == 0) return accept("\n") ? "" : "\\";
    const std::string_view number = take(digits);
    uint32_t code = 0;
    if (std::from_chars(number.data(), number.data() + number.size(), code, 16).ptr !=
            number.data() + digits ||
        code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
      fail("line {}: an escape is no character", line);
    return utf8_of(static_cast<int32_t>(code));
  }

  std::string string() {
    const std::string_view quote = take(1);
    std::string text;
    while (!accept(quote)) {
      if (rest.empty()) fail("line {}: a string is never closed", line);
      text += accept("\\") ? escape() : std::string(take(1));
    }
    return text;
  }

  Token token() {
    const int64_t start = line;
    if (rest[0] == '"' || rest[0] == '\'') return {Kind::string, string(), start};
    const auto run = [&](auto holds) {
      return std::string(take(std::ranges::find_if_not(rest, holds) - rest.begin()));
    };
    if (is_digit(rest[0])) return {Kind::number, run(is_digit), start};
    if (starts_name(rest[0]))
      return {Kind::word, run([](char letter) { return starts_name(letter) || is_digit(letter); }), start};
    for (const char* pair : {"==", "!=", "<=", ">=", "//", "**"})
      if (accept(pair)) return {Kind::word, pair, start};
    return {Kind::word, std::string(take(first_character(rest).size())), start};
  }

  /// Moves past the end of a tag, if that is next, and past the white space that it removes.
  bool closes(const std::string& edge) {
    if (accept("-" + edge)) {
      skip_spaces();
    } else if (accept(edge)) {
      starts_line = edge != "}}" && accept("\n");
    } else {
      return edge != "}}" && accept("+" + edge);
    }
    return true;
  }

  void tag(char kind) {
    const std::string edge{kind == '{' ? '}' : kind, '}'};
    const int64_t start = line;
    const size_t first = tokens.size();
    if (kind != '#') tokens.push_back({Kind::word, {'{', kind}, line});
    for (int braces = 0; skip_spaces(), braces > 0 || !closes(edge);) {
      if (rest.empty()) fail("line {}: a tag is never closed", start);
      if (kind == '#') {
        take(first_character(rest).size());
        continue;
      }
      braces += rest[0] == '{' ? 1 : rest[0] == '}' ? -1 : 0;
      tokens.push_back(token());
      if (tokens.size() - first > most_tokens_in_tag)
        fail("line {}: a tag has more than {} tokens", start, most_tokens_in_tag);
    }
    if (kind != '#') tokens.push_back({Kind::word, edge, line});
  }

  void run() {
    while (!rest.empty()) {
      size_t at = rest.find('{');
      while (at != std::string_view::npos && rest.substr(at + 1, 1).find_first_of("{%#") != 0)
        at = rest.find('{', at + 1);
      const int64_t start = line;
      std::string_view text = take(at);
      const char kind = rest.empty() ? '\0' : take(2)[1];
      if (accept("-")) {
        text = stripped(text, false, true, is_space);
      } else if (!accept("+") && (kind == '%' || kind == '#')) {
        const size_t indent = text.find_last_not_of(" \t") + 1;
        if (indent == 0 ? starts_line : text[indent - 1] == '\n') text = text.substr(0, indent);
      }
      if (!text.empty()) tokens.push_back({Kind::text, std::string(text), start});
      starts_line = false;
      if (kind != '\0') tag(kind);
    }
    tokens.push_back({Kind::end, "", line});
  }

  std::string_view rest;
  std::vector<Token> tokens;
  int64_t line = 1;
  bool starts_line = true;
};

}  // namespace

Tokens::Tokens(std::string_view source) {
  if (source.size() > most_bytes) fail("it has {} bytes, and the limit is {}", source.size(), most_bytes);
  std::string text = replaced(replaced(source, "\r\n", "\n"), "\r", "\n");
  if (text.ends_with('\n')) text.pop_back();
  Lexer lexer{text};
  lexer.run();
  all_ = std::move(lexer.tokens);
}

const Token& Tokens::take() {
  const Token& token = peek();
  ++at_;
  return token;
}

bool Tokens::is_at_name() const { return peek().kind == Kind::word && starts_name(peek().text[0]); }

bool Tokens::accept(std::string_view word) {
  const bool is_there = is_at(word);
  if (is_there) ++at_;
  return is_there;
}

void Tokens::expect(std::string_view word) {
  if (!accept(word)) fail_expecting(fmt::format("'{}'", word));
}

std::string Tokens::take_name() {
  if (!is_at_name()) fail_expecting("a name");
  return take().text;
}

void Tokens::fail_expecting(std::string_view what) const {
  fail("line {}: expected {}, found {}", peek().line, what,
       peek().kind == Kind::end ? "the end" : fmt::format("'{}'", printable(peek().text.substr(0, 40))));
}

}  // namespace weft::text::jinja
