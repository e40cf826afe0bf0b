// The update rule of each first-order optimiser.

#include "weft/optim/rules.h"

#include <cmath>

#include "checks.h"

namespace weft::optim {
namespace {

/// A weight decay, applied to the gradient or to the parameter itself.
struct Decay {
  Decay(std::string_view name, double rate, bool is_decoupled = false)
      : rate(rate), is_decoupled(is_decoupled) {
    expect_within(fmt::format("{}: weight_decay", name), rate);
  }
  Value gradient(const Step& step) const {
    return rate != 0 && !is_decoupled ? step.gradient + rate * step.value : step.gradient;
  }
  Value value(const Step& step, const Value& lr) const {
    return rate != 0 && is_decoupled ? step.value * step.own(1 - lr * rate) : step.value;
  }

  double rate;
  bool is_decoupled;
};

/// Assigns a slot, and returns its new value.
Value set(const Step& step, const std::string& slot, const Value& next) {
  assign(step.state.at(slot), next);
  return next;
}

/// Moves a slot toward `target`, keeping the share `beta` of it.
Value average(const Step& step, const std::string& slot, const auto& beta, const Value& target) {
  return set(step, slot, beta * step.state.at(slot) + (1 - beta) * target);
}

/// `1 - beta^steps`, without the cancellation that f32 would suffer for a beta near 1.
Value correction(const Value& beta, const Value& steps) { return -expm1(steps * log(beta)); }
Value correction(double beta, const Value& steps) { return -expm1(steps * std::log(beta)); }

Value beta1_of(const Progress& progress) { return progress.momentum.value_or(Value()); }

void expect_moments(std::string_view name, const auto& options) {
  expect_within(fmt::format("{}: beta1", name), options.beta1, 1);
  expect_within(fmt::format("{}: beta2", name), options.beta2, 1);
  expect_within(fmt::format("{}: eps", name), options.eps);
}

Rule adam(std::string_view name, const auto& options, bool is_decoupled) {
  expect_moments(name, options);
  const Decay decay(name, options.weight_decay, is_decoupled);
  std::vector<Rule::Slot> slots{{"exp_avg"}, {"exp_avg_sq"}};
  if (options.amsgrad) slots.push_back({"max_exp_avg_sq"});
  return {options.lr, options.beta1, slots, [=](const Progress& progress) -> Rule::Update {
            const Value beta1 = beta1_of(progress), sizes = progress.lr / correction(beta1, progress.steps),
                        scales = rsqrt(correction(options.beta2, progress.steps));
            return [=, lr = progress.lr](const Step& step) {
              const Value g = decay.gradient(step), mean = average(step, "exp_avg", step.own(beta1), g);
              Value power = average(step, "exp_avg_sq", options.beta2, g * g);
              if (options.amsgrad)
                power = set(step, "max_exp_avg_sq", maximum(step.state.at("max_exp_avg_sq"), power));
              return decay.value(step, lr) -
                     step.own(sizes) * mean / (sqrt(power) * step.own(scales) + options.eps);
            };
          }};
}

}  // namespace

Rule rule(const SGDOptions& options) {
  expect_within("SGD: momentum", options.momentum);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    fail("SGD: nesterov needs momentum and no dampening");
  const Decay decay("SGD", options.weight_decay);
  return {options.lr,
          options.momentum,
          {{.name = "momentum_buffer", .needs_momentum = true}},
          [=](const Progress& progress) -> Rule::Update {
            return [=](const Step& step) {
              Value direction = decay.gradient(step);
              if (progress.momentum) {
                // The first step is not dampened.
                const Value added =
                    options.dampening != 0
                        ? where(step.own(progress.steps) > 1, (1 - options.dampening) * direction, direction)
                        : direction;
                const Value momentum = step.own(*progress.momentum),
                            velocity = set(step, "momentum_buffer",
                                           momentum * step.state.at("momentum_buffer") + added);
                direction = options.nesterov ? direction + momentum * velocity : velocity;
              }
              return step.value - step.own(progress.lr) * direction;
            };
          }};
}

Rule rule(const AdamOptions& options) { return adam("Adam", options, false); }

Rule rule(const AdamWOptions& options) { return adam("AdamW", options, true); }

Rule rule(const NAdamOptions& options) {
  expect_moments("NAdam", options);
  expect_within("NAdam: momentum_decay", options.momentum_decay);
  const Decay decay("NAdam", options.weight_decay, options.decoupled_weight_decay);
  return {options.lr,
          options.beta1,
          {{"exp_avg"}, {"exp_avg_sq"}, {"mu_product", 1, true}},
          [=](const Progress& progress) -> Rule::Update {
            const Value beta1 = beta1_of(progress), lr = progress.lr;
            const auto mu = [&](const Value& steps) {
              return beta1 * (1 - 0.5 * pow(0.96, steps * options.momentum_decay));
            };
            const Variable& product = progress.state.at("mu_product");
            const Value now = mu(progress.steps), next = mu(progress.steps + 1);
            assign(product, where(progress.is_active, product * now, product));
            const Value of_gradient = lr * (1 - now) / (1 - product),
                        of_mean = lr * next / (1 - product * next),
                        scales = rsqrt(correction(options.beta2, progress.steps));
            return [=](const Step& step) {
              const Value g = decay.gradient(step), mean = average(step, "exp_avg", step.own(beta1), g),
                          power = average(step, "exp_avg_sq", options.beta2, g * g);
              return decay.value(step, lr) - (step.own(of_gradient) * g + step.own(of_mean) * mean) /
                                                 (sqrt(power) * step.own(scales) + options.eps);
            };
          }};
}

Rule rule(const RAdamOptions& options) {
  expect_moments("RAdam", options);
  const Decay decay("RAdam", options.weight_decay, options.decoupled_weight_decay);
  return {options.lr,
          options.beta1,
          {{"exp_avg"}, {"exp_avg_sq"}},
          [=](const Progress& progress) -> Rule::Update {
            // In f64, since `length` is a small difference of numbers near `longest`.
            const Value steps = cast(progress.steps, f64), seen = correction(options.beta2, steps);
            const double longest = 2 / (1 - options.beta2) - 1;
            const Value length = longest - 2 * steps * (1 - seen) / seen, is_tractable = length > 5;
            const Value scales =
                sqrt(seen * (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length));
            const Value beta1 = beta1_of(progress), sizes = progress.lr / correction(beta1, progress.steps);
            return [=, lr = progress.lr](const Step& step) {
              const Value g = decay.gradient(step), mean = average(step, "exp_avg", step.own(beta1), g),
                          power = average(step, "exp_avg_sq", options.beta2, g * g);
              return decay.value(step, lr) - step.own(sizes) * mean *
                                                 where(step.own(is_tractable) != 0,
                                                       step.own(scales) / (sqrt(power) + options.eps), 1);
            };
          }};
}

Rule rule(const AdamaxOptions& options) {
  expect_moments("Adamax", options);
  const Decay decay("Adamax", options.weight_decay);
  return {
      options.lr, options.beta1, {{"exp_avg"}, {"exp_inf"}}, [=](const Progress& progress) -> Rule::Update {
        const Value beta1 = beta1_of(progress), sizes = progress.lr / correction(beta1, progress.steps);
        return [=](const Step& step) {
          const Value g = decay.gradient(step), mean = average(step, "exp_avg", step.own(beta1), g),
                      peak = set(step, "exp_inf",
                                 maximum(options.beta2 * step.state.at("exp_inf"), abs(g) + options.eps));
          return step.value - step.own(sizes) * mean / peak;
        };
      }};
}

Rule rule(const RMSpropOptions& options) {
  expect_within("RMSprop: alpha", options.alpha, 1);
  expect_within("RMSprop: eps", options.eps);
  expect_within("RMSprop: momentum", options.momentum);
  const Decay decay("RMSprop", options.weight_decay);
  std::vector<Rule::Slot> slots{{"square_avg"}, {.name = "momentum_buffer", .needs_momentum = true}};
  if (options.centered) slots.push_back({"grad_avg"});
  return {options.lr, options.momentum, slots, [=](const Progress& progress) -> Rule::Update {
            return [=](const Step& step) {
              const Value g = decay.gradient(step);
              Value power = average(step, "square_avg", options.alpha, g * g);
              // Rounding can take the variance of a steady gradient below 0.
              if (options.centered) power = relu(power - square(average(step, "grad_avg", options.alpha, g)));
              Value direction = g / (sqrt(power) + options.eps);
              if (progress.momentum)
                direction = set(step, "momentum_buffer",
                                step.own(*progress.momentum) * step.state.at("momentum_buffer") + direction);
              return step.value - step.own(progress.lr) * direction;
            };
          }};
}

Rule rule(const AdagradOptions& options) {
  expect_within("Adagrad: lr_decay", options.lr_decay);
  expect_within("Adagrad: initial_accumulator_value", options.initial_accumulator_value);
  expect_within("Adagrad: eps", options.eps);
  const Decay decay("Adagrad", options.weight_decay);
  return {options.lr,
          {},
          {{"sum", options.initial_accumulator_value}},
          [=](const Progress& progress) -> Rule::Update {
            const Value sizes = progress.lr / (1 + (progress.steps - 1) * options.lr_decay);
            return [=](const Step& step) {
              const Value g = decay.gradient(step), total = set(step, "sum", step.state.at("sum") + g * g);
              return step.value - step.own(sizes) * g / (sqrt(total) + options.eps);
            };
          }};
}

Rule rule(const AdadeltaOptions& options) {
  expect_within("Adadelta: rho", options.rho, 1);
  expect_within("Adadelta: eps", options.eps);
  const Decay decay("Adadelta", options.weight_decay);
  return {options.lr, {}, {{"square_avg"}, {"acc_delta"}}, [=](const Progress& progress) -> Rule::Update {
            return [=](const Step& step) {
              const Value g = decay.gradient(step), power = average(step, "square_avg", options.rho, g * g),
                          delta =
                              sqrt((step.state.at("acc_delta") + options.eps) / (power + options.eps)) * g;
              average(step, "acc_delta", options.rho, delta * delta);
              return step.value - step.own(progress.lr) * delta;
            };
          }};
}

Rule rule(const RpropOptions& options) {
  const bool is_ordered = 0 < options.eta_minus && options.eta_minus < 1 && 1 < options.eta_plus;
  if (!is_ordered)
    fail("Rprop: expected 0 < eta_minus < 1 < eta_plus, found {} and {}", options.eta_minus,
         options.eta_plus);
  expect_within("Rprop: min_step", options.min_step, options.max_step);
  return {options.lr, {}, {{"prev"}, {"step_size"}}, [=](const Progress& progress) -> Rule::Update {
            return [=](const Step& step) {
              // A sparse variable's row may make its first step at any time.
              const Value has_moved =
                  step.is_sparse ? step.state.at("step_size") != 0 : step.own(progress.steps) > 1;
              const Value agreement = step.gradient * step.state.at("prev"),
                          last = where(has_moved, step.state.at("step_size"), step.own(progress.lr));
              const Value size = where(agreement > 0, last * options.eta_plus,
                                       where(agreement < 0, last * options.eta_minus, last));
              const Value g = set(step, "prev", where(agreement < 0, 0, step.gradient));
              return step.value -
                     sign(g) * set(step, "step_size", clip(size, options.min_step, options.max_step));
            };
          }};
}

}  // namespace weft::optim
