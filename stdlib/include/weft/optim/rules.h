#pragma once

// The first-order optimisers, with PyTorch's options and defaults. `weight_decay` is added to the gradient,
// as an L2 penalty, unless it is called decoupled.

#include "weft/optim/optimizer.h"

namespace weft::optim {

/// An `Optimizer` whose rule is made from options.
///
///     optim::AdamW adam(backbone.parameters(), {.lr = 1e-4}, {.clip_norm = 1});
///     adam.add_group(head.parameters(), {.lr = 1e-3, .weight_decay = 0});
template <class Options>
class OptimizerOf : public Optimizer {
 public:
  explicit OptimizerOf(std::vector<Variable> parameters, const Options& options = {},
                       const GradientOptions& gradient_options = {})
      : Optimizer(std::move(parameters), rule(options), gradient_options) {}
  /// An option that is left out has its default, not the first group's value.
  void add_group(std::vector<Variable> parameters, const Options& options) const {
    Optimizer::add_group(std::move(parameters), rule(options));
  }
};

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};
Rule rule(const SGDOptions& options);
using SGD = OptimizerOf<SGDOptions>;

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9, beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;
};
Rule rule(const AdamOptions& options);
using Adam = OptimizerOf<AdamOptions>;

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9, beta2 = 0.999;
  double eps = 1e-8;
  /// Decoupled: each step first scales the parameter by `1 - lr * weight_decay`.
  double weight_decay = 1e-2;
  bool amsgrad = false;
};
Rule rule(const AdamWOptions& options);
using AdamW = OptimizerOf<AdamWOptions>;

struct NAdamOptions {
  double lr = 2e-3;
  double beta1 = 0.9, beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum_decay = 4e-3;
  bool decoupled_weight_decay = false;
};
Rule rule(const NAdamOptions& options);
using NAdam = OptimizerOf<NAdamOptions>;

struct RAdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9, beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
  bool decoupled_weight_decay = false;
};
Rule rule(const RAdamOptions& options);
using RAdam = OptimizerOf<RAdamOptions>;

struct AdamaxOptions {
  double lr = 2e-3;
  double beta1 = 0.9, beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
};
Rule rule(const AdamaxOptions& options);
using Adamax = OptimizerOf<AdamaxOptions>;

struct RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
};
Rule rule(const RMSpropOptions& options);
using RMSprop = OptimizerOf<RMSpropOptions>;

struct AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
};
Rule rule(const AdagradOptions& options);
using Adagrad = OptimizerOf<AdagradOptions>;

struct AdadeltaOptions {
  double lr = 1;
  double rho = 0.9;
  double eps = 1e-6;
  double weight_decay = 0;
};
Rule rule(const AdadeltaOptions& options);
using Adadelta = OptimizerOf<AdadeltaOptions>;

struct RpropOptions {
  /// The size of the first step.
  double lr = 1e-2;
  /// The factors of a step's size when its gradient changes its sign, and when it keeps it.
  double eta_minus = 0.5, eta_plus = 1.2;
  double min_step = 1e-6, max_step = 50;
};
Rule rule(const RpropOptions& options);
using Rprop = OptimizerOf<RpropOptions>;

}  // namespace weft::optim
