#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace example {

/// A pattern over Unicode text, in the syntax of Oniguruma, which the `tokenizers` package uses too. Copies
/// and threads share it.
class Regex {
 public:
  /// Throws if the pattern is malformed.
  explicit Regex(std::string_view pattern);
  /// A pattern that matches only `text`.
  static std::string escaped(std::string_view text);

  struct Stretch {
    std::string_view text;
    bool is_match;
  };
  /// `text`, which must be UTF-8, as its matches and what lies between them. No stretch is empty.
  std::vector<Stretch> split(std::string_view text) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace example
