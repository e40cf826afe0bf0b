#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace weft::text {

/// A token that is found in the text before the model sees it, such as "<|endoftext|>".
struct AddedToken {
  std::string content;
  int64_t id = 0;
  bool is_special = false;
  /// Whether it counts only where it touches no other word.
  bool is_single_word = false;
  /// Whether it takes the white space on that side with it.
  bool strips_left = false, strips_right = false;
};

class AddedTokens {
 public:
  /// Its content must not be empty.
  void add(const AddedToken& token);

  /// An added token, or text without one.
  struct Piece {
    std::optional<int64_t> token;
    std::string_view text;
  };
  /// Whether a token that is found at these bytes is only text.
  using IsPlain = std::function<bool(const AddedToken&, size_t begin, size_t end)>;
  /// Finds the tokens from left to right, and the longest of those that start together. No piece is empty.
  std::vector<Piece> split(std::string_view text, const IsPlain& is_plain) const;

 private:
  /// The longest that `text` starts with, or null.
  const AddedToken* longest_at(std::string_view text) const;

  std::map<std::string, AddedToken, std::less<>> tokens_;
  /// Of the tokens that start with each byte.
  std::array<std::set<size_t, std::greater<>>, 256> lengths_;
};

}  // namespace weft::text
