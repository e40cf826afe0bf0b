#pragma once

#include "weft/value.h"

namespace weft::nn {

/// How the losses of the examples become the result.
enum class Reduction : uint8_t { none, mean, sum };

struct CrossEntropyOptions {
  Reduction reduction = Reduction::mean;
};

/// Minus the log-probability that `logits`, [examples, classes, ...] or [classes], give to each of the
/// integer `labels`, which lack the axis of classes. A label out of range fails the run, which then changes
/// no variable.
Value cross_entropy(const Operand& logits, const Operand& labels, const CrossEntropyOptions& options = {});

}  // namespace weft::nn
