#include "weft/nn/losses.h"

#include <fmt/core.h>

#include "weft/ops.h"

namespace weft::nn {
namespace {

Value reduced(const Value& losses, Reduction reduction) {
  return reduction == Reduction::mean ? mean(losses) : reduction == Reduction::sum ? sum(losses) : losses;
}

}  // namespace

Value cross_entropy(const Operand& logits, const Operand& labels, const CrossEntropyOptions& options) {
  const Scope scope("cross_entropy", logits);
  Shape expected = logits.type().shape;
  const int64_t axis = scope.axis(logits.type(), expected.size() > 1 ? 1 : 0);
  expected.erase(expected.begin() + axis);
  if (!is_integer(labels.type().dtype) || labels.type().shape != expected)
    scope.fail(fmt::format("the logits {} need integer labels of the shape {}, but were given {}",
                           to_string(logits.type()), to_string(expected), to_string(labels.type())));
  return reduced(-squeeze(gather(log_softmax(logits, axis), axis, unsqueeze(labels, axis)), axis),
                 options.reduction);
}

}  // namespace weft::nn
