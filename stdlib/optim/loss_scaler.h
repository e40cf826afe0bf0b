#pragma once

#include "weft/optim/optimizer.h"
#include "weft/sparse.h"

namespace weft::optim {

/// The state of `LossScaling`.
class LossScaler {
 public:
  explicit LossScaler(const LossScaling& options);

  double scale() const { return scale_.value().item<double>(); }
  /// The gradients of the loss, taken at its scaled size. They are at least f32.
  std::vector<weft::detail::RowGradient> gradients(const Value& loss,
                                                   const std::vector<Variable>& parameters) const;
  /// Adjusts the scale to the gradients of an update, and returns whether all are finite.
  Value observe(const std::vector<Value>& gradients) const;
  State state() const;

 private:
  LossScaling options_;
  Variable scale_;
  /// The updates since the scale last changed.
  Variable streak_{"optimizer.finite_updates", Tensor(i64, {}), {.trainable = false}};
};

}  // namespace weft::optim
