#include "loss_scaler.h"

#include <limits>

#include "weft/runtime/fail.h"

namespace weft::optim {
namespace {

constexpr double least_scale = std::numeric_limits<float>::min(),
                 largest_scale = std::numeric_limits<float>::max();

LossScaling checked(const LossScaling& options) {
  const auto expect = [](bool holds, std::string_view name, double value, std::string_view range) {
    if (!holds) fail("loss_scaling: {} is {}, but must be {}", name, value, range);
  };
  expect(options.initial >= least_scale && options.initial <= largest_scale, "initial", options.initial,
         "a positive f32");
  expect(options.backoff > 0 && options.backoff <= 1, "backoff", options.backoff, "above 0 and at most 1");
  expect(options.growth >= 1 && options.growth <= largest_scale, "growth", options.growth,
         "an f32 of at least 1");
  expect(options.interval >= 1, "interval", static_cast<double>(options.interval), "at least 1");
  return options;
}

}  // namespace

LossScaler::LossScaler(const LossScaling& options)
    : options_(checked(options)),
      scale_("optimizer.loss_scale", Tensor::full({f32, {}}, options.initial), {.trainable = false}) {}

std::vector<weft::detail::RowGradient> LossScaler::gradients(const Value& loss,
                                                             const std::vector<Variable>& parameters) const {
  auto found = weft::detail::grad_by_rows(loss * Value(scale_), parameters);
  const Value inverse = 1 / Value(scale_);
  for (auto& [indices, rows] : found) rows = cast(rows, rows.dtype() == f64 ? f64 : f32) * inverse;
  return found;
}

Value LossScaler::observe(const std::vector<Value>& gradients) const {
  Value is_finite = scalar(true);
  for (const Value& gradient : gradients) is_finite = is_finite & all(isfinite(gradient));
  const Value streak = streak_ + 1, grows = is_finite & (streak >= options_.interval);
  const Value next =
      where(grows, scale_ * options_.growth, where(is_finite, scale_, scale_ * options_.backoff));
  assign(scale_, clip(next, least_scale, largest_scale));
  assign(streak_, where(is_finite & !grows, streak, 0));
  return is_finite;
}

State LossScaler::state() const {
  State state;
  state.add("scale", scale_);
  state.add("finite_updates", streak_);
  return state;
}

}  // namespace weft::optim
