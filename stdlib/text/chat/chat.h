#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "weft/text/tokenizer.h"

namespace weft::text {

struct Prompt {
  std::string text;
  /// Where a special token starts that a message spells out, in order.
  std::vector<size_t> quoted;

  bool is_quoted(size_t at) const { return std::ranges::binary_search(quoted, at); }
};

/// A chat template, and what it may refer to. It is parsed when it is used, so that one which is not
/// supported does not keep the rest of its tokenizer from loading.
struct Chat {
  std::string source, name;
  std::map<std::string, std::string, std::less<>> tokens;  ///< by role

  Prompt prompt(const std::vector<Message>& messages, const ChatOptions& options,
                const std::vector<std::string>& special_texts) const;
};

}  // namespace weft::text
