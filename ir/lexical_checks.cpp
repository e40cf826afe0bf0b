#include "lexical_checks.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>

#include "weft/runtime/fail.h"

namespace weft::ir {
namespace {

using llvm::StringRef;

// Room for the 64 levels of loops that the runtime allows, at two brackets each in MLIR's generic form.
constexpr int max_depth = 160;

// MLIR's kinds of type and attribute that no weft op takes.
constexpr StringRef foreign_words[] = {"affine_map", "affine_set", "complex", "dense_resource", "distinct",
                                       "memref",     "sparse",     "strided", "tuple",          "vector"};

bool is_in_word(char letter) { return llvm::isAlnum(letter) || StringRef("_$.").contains(letter); }

/// Splits text as MLIR does, though more coarsely, and counts the open brackets.
class Lexer {
 public:
  explicit Lexer(StringRef text) : rest_(text) {}

  /// The next string, name, word, arrow or other character; empty at the end.
  StringRef next() {
    for (rest_ = rest_.ltrim(); rest_.starts_with("//"); rest_ = rest_.ltrim())
      rest_ = rest_.substr(rest_.find_first_of("\r\n"));
    const StringRef token = rest_.take_front(rest_.empty() ? 0 : token_length());
    rest_ = rest_.drop_front(token.size());
    if (token.size() == 1) depth_ += StringRef("([{<").contains(token) - StringRef(")]}>").contains(token);
    return token;
  }
  StringRef peek() const { return Lexer(*this).next(); }
  int depth() const { return depth_; }

 private:
  size_t token_length() const {
    const char first = rest_.front();
    size_t length = 1;
    if (first == '"') {
      while (length < rest_.size() && rest_[length] != '"') length += rest_[length] == '\\' ? 2 : 1;
      return length + 1;
    }
    if (rest_.starts_with("->")) return 2;
    const bool is_name = StringRef("%#!^").contains(first);
    if (is_name || first == '@' || is_in_word(first))
      while (length < rest_.size() && (is_in_word(rest_[length]) || (is_name && rest_[length] == '-')))
        ++length;
    return length;
  }

  StringRef rest_;
  int depth_ = 0;
};

/// Whether `tensor<...>` comes next, with nothing nested in it.
bool is_at_plain_tensor(Lexer lexer) {
  return lexer.next() == "tensor" && lexer.next() == "<" && llvm::all_of(lexer.next(), is_in_word) &&
         lexer.next() == ">";
}

}  // namespace

void screen(StringRef text, StringRef filename) {
  const auto refuse = [&](const char* place, const std::string& message) {
    fail("{}:{}: {}", llvm::sys::path::filename(filename).str(),
         1 + text.take_front(place - text.data()).count('\n'), message);
  };
  if (const size_t zero = text.find('\0'); zero != StringRef::npos)
    refuse(text.data() + zero, "expected graph text in UTF-8, found a zero byte");

  Lexer lexer(text);
  for (StringRef token = lexer.next(); !token.empty(); token = lexer.next()) {
    if (lexer.depth() > max_depth)
      refuse(token.data(), fmt::format("brackets nest more than {} deep", max_depth));
    if (lexer.peek() == "<" && llvm::any_of(foreign_words, [&](StringRef word) { return token == word; }))
      refuse(token.data(), fmt::format("'{}' is not part of graph text", token.str()));
    if (Lexer ahead = lexer;
        token == "array" && ahead.next() == "<" &&
        !llvm::is_contained({StringRef("i64"), StringRef("i32"), StringRef("f64")}, ahead.next()))
      refuse(token.data(), "expected an array of i64, i32 or f64, as in array<i64: 1, 0>");
    // Aliases of aliases could nest without brackets, and grow exponentially.
    if ((token.front() == '#' || token.front() == '!') && lexer.peek() == "=") {
      lexer.next();
      if (token.front() == '#' || !is_at_plain_tensor(lexer))
        refuse(token.data(), "only a tensor type can have an alias, as in !t = tensor<2x3xf32>");
    }
    if (token.consume_front("#")) {
      const StringRef digits = token.take_while(llvm::isDigit);
      size_t number = 0;
      if (!digits.empty() && (digits.getAsInteger(10, number) || number >= text.size()))
        refuse(token.data(), fmt::format("no op has a result #{}", digits.str()));
    }
  }
}

std::string without_locations(StringRef text) {
  std::string result = text.str();
  Lexer lexer(text);
  for (StringRef token = lexer.next(); !token.empty(); token = lexer.next()) {
    if (token != "loc" || lexer.peek() != "(") continue;
    const int depth = lexer.depth();
    StringRef last = lexer.next();
    while (!last.empty() && lexer.depth() > depth) last = lexer.next();
    std::replace_if(
        result.begin() + (token.begin() - text.begin()), result.begin() + (last.end() - text.begin()),
        [](char letter) { return letter != '\n'; }, ' ');
  }
  return result;
}

}  // namespace weft::ir
