// The update rule of each optimiser.

#include <limits>

#include "weft/optim.h"
#include "weft/runtime/fail.h"

namespace weft::optim {
namespace {

void expect_within(std::string_view option, double value,
                   double below = std::numeric_limits<double>::infinity()) {
  const bool is_valid = value >= 0 && value < below;
  if (!is_valid) fail("{} is {}, but must be in [0, {})", option, value, below);
}

Value decayed(const Value& gradient, const Value& value, double weight_decay) {
  return weight_decay != 0 ? gradient + weight_decay * value : gradient;
}

}  // namespace

SGD::SGD(std::vector<Variable> parameters, const SGDOptions& options)
    : Optimizer(std::move(parameters), options.lr), options_(options) {
  expect_within("SGD: momentum", options.momentum);
  expect_within("SGD: weight_decay", options.weight_decay);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    fail("SGD: nesterov needs momentum and no dampening");
  if (options.momentum != 0) velocities_ = state_for_each("momentum_buffer");
}

Optimizer::Update SGD::update(const Progress& progress) const {
  return [this, progress](size_t i, const Value& value, const Value& gradient) {
    Value direction = decayed(gradient, value, options_.weight_decay);
    if (options_.momentum != 0) {
      // The first step is not dampened.
      const Value share = options_.dampening != 0
                              ? 1 - options_.dampening * cast(select(progress.steps, 0, i) > 1, value.dtype())
                              : scalar(1, value.dtype());
      assign(velocities_[i], options_.momentum * velocities_[i] + share * direction);
      direction = options_.nesterov ? direction + options_.momentum * velocities_[i] : Value(velocities_[i]);
    }
    return value - cast(progress.lr, value.dtype()) * direction;
  };
}

Adam::Adam(std::vector<Variable> parameters, const AdamOptions& options)
    : Optimizer(std::move(parameters), options.lr),
      options_(options),
      means_(state_for_each("exp_avg")),
      squares_(state_for_each("exp_avg_sq")) {
  expect_within("Adam: beta1", options.beta1, 1);
  expect_within("Adam: beta2", options.beta2, 1);
  expect_within("Adam: eps", options.eps);
  expect_within("Adam: weight_decay", options.weight_decay);
}

Optimizer::Update Adam::update(const Progress& progress) const {
  const Value steps = maximum(progress.steps, 1);  // a frozen parameter has had none
  const Value step_sizes = progress.lr / (1 - pow(options_.beta1, steps)),
              scales = rsqrt(1 - pow(options_.beta2, steps));
  return [this, step_sizes, scales](size_t i, const Value& value, const Value& gradient) {
    const auto own = [&](const Value& all) { return cast(select(all, 0, i), value.dtype()); };
    const Value g = decayed(gradient, value, options_.weight_decay);
    assign(means_[i], options_.beta1 * means_[i] + (1 - options_.beta1) * g);
    assign(squares_[i], options_.beta2 * squares_[i] + (1 - options_.beta2) * g * g);
    return value - own(step_sizes) * means_[i] / (sqrt(squares_[i]) * own(scales) + options_.eps);
  };
}

}  // namespace weft::optim
