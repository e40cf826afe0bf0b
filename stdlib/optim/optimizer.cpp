#include <cmath>
#include <numbers>
#include <set>

#include "weft/grad.h"
#include "weft/optim.h"
#include "weft/runtime/fail.h"

namespace weft::optim {
namespace {

DType working_type(const Variable& parameter) { return parameter.dtype() == f64 ? f64 : f32; }

}  // namespace

Optimizer::Optimizer(std::vector<Variable> parameters, double lr)
    : parameters_(std::move(parameters)),
      lr_("optimizer.lr", Tensor(f64, {}), {.trainable = false, .writable = true}),
      steps_("optimizer.steps", Tensor(f64, {std::ssize(parameters_)}), {.trainable = false}) {
  if (parameters_.empty()) fail("an optimiser needs at least one parameter");
  std::set<const void*> seen;
  for (const Variable& parameter : parameters_) {
    if (!is_float(parameter.dtype()))
      fail("the parameter '{}' is {}, but must be floats", parameter.name(), to_string(parameter.type()));
    if (!seen.insert(parameter.identity()).second)
      fail("the parameter '{}' is given to the optimiser twice", parameter.name());
  }
  set_lr(lr);
}

double Optimizer::lr() const { return lr_.value().item<double>(); }

void Optimizer::set_lr(double lr) const {
  if (!std::isfinite(lr) || lr < 0) fail("the learning rate is {}, but must be 0 or more", lr);
  lr_.set(Tensor::scalar(lr));
}

std::vector<Variable> Optimizer::state_for_each(const std::string& suffix) const {
  std::vector<Variable> state;
  state.reserve(parameters_.size());
  for (const Variable& parameter : parameters_)
    state.push_back(Variable::adopt(parameter.name() + "." + suffix,
                                    Tensor(working_type(parameter), parameter.shape()),
                                    {.trainable = false}));
  return state;
}

void Optimizer::minimize(const Operand& loss) const {
  const Scope scope("minimize", loss);
  std::vector<Variable> trainable = parameters_;
  std::erase_if(trainable, [](const Variable& parameter) { return !parameter.trainable(); });
  const std::vector<Value> found = grad(loss, trainable);
  std::vector<Value> gradients;
  gradients.reserve(parameters_.size());
  for (size_t next = 0; const Variable& parameter : parameters_)
    gradients.push_back(parameter.trainable() ? found[next++] : zeros_like(parameter));
  apply(gradients);
}

void Optimizer::apply(const std::vector<Value>& gradients, Location where) const {
  const Scope scope("apply", where);
  if (gradients.size() != parameters_.size())
    scope.fail(fmt::format("expected {} gradients, one for each parameter, found {}", parameters_.size(),
                           gradients.size()));
  std::vector<double> counts;
  counts.reserve(parameters_.size());
  for (const Variable& parameter : parameters_) counts.push_back(parameter.trainable() ? 1 : 0);
  assign(steps_, steps_ + Tensor::from(counts));

  const Update rule = update({lr_, steps_});
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Variable& parameter = parameters_[i];
    const Value value = parameter;  // also for a frozen one: reading it makes `jit` watch its flag
    if (!parameter.trainable()) continue;
    if (gradients[i].type() != parameter.type())
      scope.fail(fmt::format("'{}' is {}, but its gradient is {}", parameter.name(),
                             to_string(parameter.type()), to_string(gradients[i].type())));
    const DType dtype = working_type(parameter);
    assign(parameter, cast(rule(i, cast(value, dtype), cast(gradients[i], dtype)), parameter.dtype()));
  }
}

CosineAnnealingLR::CosineAnnealingLR(const Optimizer& optimizer, int64_t steps, double min_lr)
    : optimizer_(&optimizer), steps_(steps), max_lr_(optimizer.lr()), min_lr_(min_lr) {
  if (steps <= 0) fail("CosineAnnealingLR: the number of steps is {}, but must be positive", steps);
}

void CosineAnnealingLR::step() {
  ++done_;
  optimizer_->set_lr(min_lr_ + (max_lr_ - min_lr_) * (1 + std::cos(std::numbers::pi * done_ / steps_)) / 2);
}

}  // namespace weft::optim
