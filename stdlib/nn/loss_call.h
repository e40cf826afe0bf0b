#pragma once

#include "common.h"
#include "weft/collectives.h"
#include "weft/nn/losses.h"

namespace weft::nn {

/// The size of the first axis in this run, without the rows that lie in the padding of an example.
inline Operand rows_in(const Value& x) {
  if (!is_bounded(x, 0)) return x.shape(0);
  Value rows = full_like(cast(x, boolean), true);
  while (rows.rank() > 1) rows = all(rows, 1);
  return cast(count_along(rows), x.dtype());
}

/// One call of a loss: its input in at least f32, and the other operands in that type.
class LossCall : public Scope {
 public:
  LossCall(std::string_view name, const Operand& input)
      : Scope(name, input), x(widened(input)), dtype_(input.type().dtype) {
    if (!is_float(dtype_))
      fail(fmt::format("expected an input of floats, found {}", to_string(input.type())));
  }

  Value shaped(std::string_view name, const Operand& operand, const Shape& shape) const {
    if (operand.type().shape != shape)
      fail(fmt::format("the input {} needs {} of the shape {}, found {}", to_string(x.shape()), name,
                       to_string(shape), to_string(operand.type())));
    return cast(operand, x.dtype());
  }
  Value target(const Operand& operand) const { return shaped("a target", operand, x.shape()); }
  Value broadcast(const Operand& operand) const {
    return expand(
        operand.number() != nullptr ? scalar(*operand.number(), x.dtype()) : cast(operand, x.dtype()),
        x.shape());
  }
  Value weighted(const Value& losses, const std::optional<Operand>& weight) const {
    return weight ? losses * broadcast(*weight) : losses;
  }

  int64_t class_axis() const { return axis(x.type(), x.rank() > 1 ? 1 : 0); }
  /// As i64, with an axis of classes of extent 1.
  Value labels(const Operand& operand) const {
    Shape expected = x.shape();
    expected.erase(expected.begin() + class_axis());
    if (!is_integer(operand.type().dtype) || operand.type().shape != expected)
      fail(fmt::format("the scores {} need integer labels of the shape {}, but were given {}",
                       to_string(x.type()), to_string(expected), to_string(operand.type())));
    const Value wide = unsqueeze(cast(operand, i64), class_axis());
    return is_bounded(x) ? expand_as(wide, sum(x, class_axis(), true)) : wide;
  }
  /// A weight for each class, or ones, in the input's shape.
  Value class_weights(const std::optional<Operand>& weight) const {
    if (!weight) return ones_like(x);
    Shape shape(x.rank() - class_axis(), 1);
    shape[0] = x.shape(class_axis());
    return expand(reshape(shaped("a weight", *weight, {shape[0]}), shape), x.shape());
  }

  /// A mean divides by `count`, if there is one.
  Value reduce(const Value& losses, Reduction reduction, const std::optional<Value>& count = {}) const {
    switch (reduction) {
      case Reduction::none: return cast(losses, dtype_);
      case Reduction::sum: return cast(sum(losses), dtype_);
      case Reduction::batchmean:
        return cast(sum(losses) / (losses.rank() > 0 ? rows_in(losses) : Operand(1)), dtype_);
      default:
        if (!count && is_bounded(losses)) return cast(batch_mean(sum(losses), count_along(losses)), dtype_);
        return cast(count ? batch_mean(sum(losses), *count) : mean(losses), dtype_);
    }
  }

  Value x;

 private:
  DType dtype_;
};

}  // namespace weft::nn
