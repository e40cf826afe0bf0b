#pragma once

#include <map>
#include <string>
#include <vector>

#include "text/tokenizer/pipeline.h"

namespace weft::text {

/// A chat template, and what it may refer to. It is parsed when it is used, so that one which is not
/// supported does not keep the rest of its tokenizer from loading.
struct Chat {
  std::string source, source_with_tools, name;
  std::map<std::string, std::string> tokens;  ///< by names such as "eos_token"

  std::string text(const std::vector<Message>& messages, const ChatOptions& options) const;
  /// Only the template may write the tokens that frame a turn.
  std::vector<int64_t> encode(const std::vector<Message>& messages, const ChatOptions& options,
                              const Pipeline& pipeline) const;
};

}  // namespace weft::text
