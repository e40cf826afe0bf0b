#pragma once

#include "weft/ops.h"

namespace weft::ml {

/// The probabilities of the classes from a matrix of their logits, or from a vector of the second class's
/// log-odds.
inline Value probabilities_of(const Value& scores) {
  return scores.rank() == 1 ? sigmoid(stack({-scores, scores}, 1)) : softmax(scores, 1);
}

}  // namespace weft::ml
