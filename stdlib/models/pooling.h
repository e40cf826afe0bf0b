#pragma once

// From the states of a text's tokens, [batch, tokens, width], to one vector.

#include "models/checkpoint/source.h"

namespace weft::models {

/// The state of the last token for which `is_token` holds.
Value last_state(const Value& states, const Value& is_token);

/// The files of `sentence-transformers` that pool states of this width in one mode, such as "mean".
std::map<std::string, std::string> pooling_files(std::string_view mode, int64_t width);

/// What the files of `sentence-transformers` say. Without them it is the mean.
class SentencePooling {
 public:
  explicit SentencePooling(const Source& source);

  Value operator()(const Value& states, const Value& is_token) const;

  /// The most tokens that the model was trained to pool, or 0.
  int64_t max_length = 0;

 private:
  void read_modes(const Json& config);

  std::vector<std::string> modes_;  ///< whose results lie side by side
  bool normalizes_ = false;
};

}  // namespace weft::models
