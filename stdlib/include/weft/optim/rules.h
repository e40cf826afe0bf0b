#pragma once

// The first-order optimisers, with PyTorch's options and defaults. `weight_decay` is added to the gradient,
// as an L2 penalty, unless it is called decoupled.

#include "weft/optim/optimizer.h"
#include "weft/optim/overrides.h"

namespace weft::optim {

/// An `Optimizer` whose rule is made from options.
///
///     optim::AdamW adam(backbone.parameters(), {.lr = 1e-4}, {.clip_norm = 1});
///     adam.add_group(head.parameters(), {.lr = 1e-3, .weight_decay = 0});
template <class Options>
class OptimizerOf : public Optimizer {
 public:
  /// `options` are for the first group, and `gradient_options` for all. Throws if one is out of range.
  explicit OptimizerOf(std::vector<Variable> parameters, const Options& options = {},
                       const GradientOptions& gradient_options = {})
      : Optimizer(std::move(parameters), rule(options), gradient_options), options_(options) {}

  /// Adds parameters with options of their own, written in braces. One that is left out is what the
  /// constructor was given.
  void add_group(std::vector<Variable> parameters, const detail::Overrides<Options>& options = {}) const {
    Optimizer::add_group(std::move(parameters), rule(detail::overridden(options_, options)));
  }
  /// The same with a whole struct of options. That cannot tell which were left out, so it throws if one has
  /// its default where the optimiser's has not.
  template <std::same_as<Options> Whole>
  void add_group(std::vector<Variable> parameters, const Whole& options) const {
    detail::expect_none_left_out(options_, options);
    Optimizer::add_group(std::move(parameters), rule(options));
  }

 private:
  Options options_;
};

/// The options of `SGD`.
struct SGDOptions {
  double lr = 1e-3;     ///< The learning rate.
  double momentum = 0;  ///< The share of the velocity that each step keeps.
  /// The share of the gradient that is left out of the velocity, after the first step.
  double dampening = 0;
  double weight_decay = 0;  ///< The factor of the parameter that is added to its gradient.
  /// Whether to step along `gradient + momentum * velocity`. It needs momentum and no dampening.
  bool nesterov = false;
};
/// Its slot is "momentum_buffer", if there is momentum.
Rule rule(const SGDOptions& options);
/// Steps by `lr * velocity`, where `velocity = momentum * velocity + gradient`.
using SGD = OptimizerOf<SGDOptions>;

/// The options of `Adam`.
struct AdamOptions {
  double lr = 1e-3;                   ///< The learning rate.
  double beta1 = 0.9, beta2 = 0.999;  ///< What each step keeps of the first and second moments; in [0, 1).
  double eps = 1e-8;                  ///< Added to the denominator, outside the square root.
  double weight_decay = 0;            ///< The factor of the parameter that is added to its gradient.
  bool amsgrad = false;               ///< Whether to divide by the largest second moment so far.
};
/// Its slots are "exp_avg", "exp_avg_sq" and, with `amsgrad`, "max_exp_avg_sq".
Rule rule(const AdamOptions& options);
/// Steps by `lr * m / (sqrt(v) + eps)`, for the bias-corrected moving means of the gradient and its square.
using Adam = OptimizerOf<AdamOptions>;

/// The options of `AdamW`.
struct AdamWOptions {
  double lr = 1e-3;                   ///< The learning rate.
  double beta1 = 0.9, beta2 = 0.999;  ///< What each step keeps of the first and second moments; in [0, 1).
  double eps = 1e-8;                  ///< Added to the denominator, outside the square root.
  /// Decoupled: each step first scales the parameter by `1 - lr * weight_decay`.
  double weight_decay = 1e-2;
  bool amsgrad = false;  ///< Whether to divide by the largest second moment so far.
};
/// Its slots are those of `Adam`.
Rule rule(const AdamWOptions& options);
/// `Adam` with decoupled weight decay.
using AdamW = OptimizerOf<AdamWOptions>;

/// The options of `NAdam`.
struct NAdamOptions {
  double lr = 2e-3;                   ///< The learning rate.
  double beta1 = 0.9, beta2 = 0.999;  ///< What each step keeps of the first and second moments; in [0, 1).
  double eps = 1e-8;                  ///< Added to the denominator, outside the square root.
  double weight_decay = 0;            ///< The factor of the parameter that is added to its gradient.
  /// The momentum of step `t` is `beta1 * (1 - 0.96^(t * momentum_decay) / 2)`.
  double momentum_decay = 4e-3;
  bool decoupled_weight_decay = false;  ///< Whether to decay as `AdamW` does, and not through the gradient.
};
/// Its slots are "exp_avg", "exp_avg_sq" and the scalar "mu_product".
Rule rule(const NAdamOptions& options);
/// `Adam` with Nesterov momentum.
using NAdam = OptimizerOf<NAdamOptions>;

/// The options of `RAdam`.
struct RAdamOptions {
  double lr = 1e-3;                     ///< The learning rate.
  double beta1 = 0.9, beta2 = 0.999;    ///< What each step keeps of the first and second moments; in [0, 1).
  double eps = 1e-8;                    ///< Added to the denominator, outside the square root.
  double weight_decay = 0;              ///< The factor of the parameter that is added to its gradient.
  bool decoupled_weight_decay = false;  ///< Whether to decay as `AdamW` does, and not through the gradient.
};
/// Its slots are "exp_avg" and "exp_avg_sq".
Rule rule(const RAdamOptions& options);
/// Rectified `Adam`: the first steps use momentum alone, and the adaptive ones then grow to their full size.
using RAdam = OptimizerOf<RAdamOptions>;

/// The options of `Adamax`.
struct AdamaxOptions {
  double lr = 2e-3;  ///< The learning rate.
  /// What each step keeps of the mean gradient and of the peak; in [0, 1).
  double beta1 = 0.9, beta2 = 0.999;
  double eps = 1e-8;        ///< Added to the gradient's magnitude.
  double weight_decay = 0;  ///< The factor of the parameter that is added to its gradient.
};
/// Its slots are "exp_avg" and "exp_inf".
Rule rule(const AdamaxOptions& options);
/// `Adam` that divides by `peak = max(beta2 * peak, abs(gradient) + eps)`.
using Adamax = OptimizerOf<AdamaxOptions>;

/// The options of `RMSprop`.
struct RMSpropOptions {
  double lr = 1e-2;         ///< The learning rate.
  double alpha = 0.99;      ///< What each step keeps of the moving means; in [0, 1).
  double eps = 1e-8;        ///< Added to the denominator, outside the square root.
  double weight_decay = 0;  ///< The factor of the parameter that is added to its gradient.
  double momentum = 0;      ///< The share of the last direction that is added to the next.
  bool centered = false;    ///< Whether `v` is the gradient's variance, and not its mean square.
};
/// Its slots are "square_avg", "momentum_buffer" if there is momentum, and "grad_avg" if it is `centered`.
Rule rule(const RMSpropOptions& options);
/// Steps by `lr * gradient / (sqrt(v) + eps)`, where `v` is the moving mean of the gradient's square.
using RMSprop = OptimizerOf<RMSpropOptions>;

/// The options of `Adagrad`.
struct AdagradOptions {
  double lr = 1e-2;                      ///< The learning rate.
  double lr_decay = 0;                   ///< The rate of step `t` is `lr / (1 + (t - 1) * lr_decay)`.
  double weight_decay = 0;               ///< The factor of the parameter that is added to its gradient.
  double initial_accumulator_value = 0;  ///< What the sum of squares starts as.
  double eps = 1e-10;                    ///< Added to the denominator, outside the square root.
};
/// Its slot is "sum".
Rule rule(const AdagradOptions& options);
/// Steps by `lr * gradient / (sqrt(sum) + eps)`, where `sum` adds up the squares of all gradients so far.
using Adagrad = OptimizerOf<AdagradOptions>;

/// The options of `Adadelta`.
struct AdadeltaOptions {
  double lr = 1;            ///< The learning rate.
  double rho = 0.9;         ///< What each step keeps of both moving means; in [0, 1).
  double eps = 1e-6;        ///< Added to both means, inside the square root.
  double weight_decay = 0;  ///< The factor of the parameter that is added to its gradient.
};
/// Its slots are "square_avg" and "acc_delta".
Rule rule(const AdadeltaOptions& options);
/// Steps by `lr * delta`, where `delta = gradient * sqrt((u + eps) / (v + eps))`, and `u` and `v` are the
/// moving means of the squares of `delta` and of the gradient.
using Adadelta = OptimizerOf<AdadeltaOptions>;

/// The options of `Rprop`.
struct RpropOptions {
  double lr = 1e-2;  ///< The size of the first step.
  /// The factors of a step's size when its gradient changes its sign, and when it keeps it.
  double eta_minus = 0.5, eta_plus = 1.2;
  double min_step = 1e-6, max_step = 50;  ///< The bounds of a step's size.
};
/// Its slots are "prev" and "step_size".
Rule rule(const RpropOptions& options);
/// Resilient backpropagation: each element steps against the sign of its gradient, by a size of its own.
using Rprop = OptimizerOf<RpropOptions>;

}  // namespace weft::optim
