#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/runtime/json.h"

namespace weft::text {

/// A pattern over Unicode text, in the syntax of Oniguruma, which the `tokenizers` package uses too. Copies
/// and threads share it.
class Regex {
 public:
  /// What `\w` means in the patterns that `tokenizers` has built in, for use within brackets.
  static constexpr std::string_view word_characters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

  /// Throws if the pattern is malformed.
  explicit Regex(std::string_view pattern);
  /// A pattern that matches only `text`.
  static std::string escaped(std::string_view text);
  /// The "pattern" of a stage, which is a "String" or a "Regex".
  static Regex read(const Json& json);

  struct Stretch {
    std::string_view text;
    bool is_match;
  };
  /// `text`, which must be UTF-8, as its matches and what lies between them. A match may be empty, unless it
  /// follows another or `text` is empty.
  std::vector<Stretch> split(std::string_view text) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace weft::text
