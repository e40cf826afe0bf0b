#include <algorithm>
#include <set>

#include "checks.h"
#include "weft/host.h"
#include "weft/optim/optimizer.h"

namespace weft::optim {
namespace {

DType working_type(const Variable& parameter) { return parameter.dtype() == f64 ? f64 : f32; }

/// A number that the host keeps in full and that graphs read from a variable.
struct Control {
  Control(std::string name, DType dtype, double number)
      : variable(std::move(name), Tensor::full({dtype, {}}, number), {.trainable = false, .writable = true}),
        number(number) {}
  void set(double next) {
    expect_outside_jit("setting a learning rate or a momentum");
    number = next;
    variable.set(Tensor::full(variable.type(), next));
  }

  Variable variable;
  double number;
};

}  // namespace

struct Group::Shared {
  Shared(std::vector<Variable> given, Rule given_rule, const std::string& label)
      : parameters(std::move(given)),
        rule(std::move(given_rule)),
        // A model without f64 must also train on a device that has none.
        dtype(std::ranges::count(parameters, f64, &Variable::dtype) > 0 ? f64 : f32),
        lr(label + ".lr", dtype, rule.lr),
        momentum(label + ".momentum", dtype, rule.momentum.value_or(0)),
        steps(label + ".steps", Tensor(i64, {std::ssize(parameters)}), {.trainable = false}),
        has_momentum(momentum.number != 0 || std::ranges::none_of(rule.slots, &Rule::Slot::needs_momentum)),
        slots(parameters.size()) {
    for (const Rule::Slot& slot : rule.slots)
      if (slot.is_scalar)
        scalars.emplace(slot.name,
                        Variable(label + "." + slot.name, Tensor::full({dtype, steps.shape()}, slot.initial),
                                 {.trainable = false}));
    add_slots();
  }

  void add_slots() {
    for (const Rule::Slot& slot : rule.slots) {
      if (slot.is_scalar || (slot.needs_momentum && !has_momentum.get())) continue;
      for (size_t i = 0; i < parameters.size(); ++i) {
        if (slots[i].contains(slot.name)) continue;
        const TensorType type{working_type(parameters[i]), parameters[i].shape()};
        const Tensor initial =
            slot.initial == 0 ? Tensor(type.dtype, type.shape) : Tensor::full(type, slot.initial);
        slots[i].emplace(slot.name, Variable::adopt(parameters[i].name() + "." + slot.name, initial,
                                                    {.trainable = false}));
      }
    }
  }

  std::vector<Variable> parameters;
  Rule rule;
  DType dtype;
  Control lr, momentum;
  std::optional<double> initial_lr;
  Variable steps;
  Mode has_momentum;
  std::map<std::string, Variable> scalars;
  std::vector<std::map<std::string, Variable>> slots;
};

Group::Group(std::vector<Variable> parameters, Rule rule, const std::string& label) {
  if (parameters.empty()) fail("an optimiser needs at least one parameter");
  for (const Variable& parameter : parameters)
    if (!is_float(parameter.dtype()))
      fail("the parameter '{}' is {}, but must be floats", parameter.name(), to_string(parameter.type()));
  expect_within("the learning rate", rule.lr);
  shared_ = std::make_shared<Shared>(std::move(parameters), std::move(rule), label);
}

const std::vector<Variable>& Group::parameters() const { return shared_->parameters; }

double Group::lr() const { return shared_->lr.number; }

void Group::set_lr(double lr) const {
  expect_within("the learning rate", lr);
  shared_->lr.set(lr);
}

double Group::initial_lr() const {
  std::optional<double>& initial = shared_->initial_lr;
  return initial ? *initial : initial.emplace(lr());
}

void Group::set_initial_lr(double lr) const {
  expect_within("the learning rate", lr);
  shared_->initial_lr = lr;
}

std::optional<double> Group::momentum() const {
  return shared_->rule.momentum ? std::optional(shared_->momentum.number) : std::nullopt;
}

void Group::set_momentum(double momentum) const {
  if (!shared_->rule.momentum) fail("this optimiser has no momentum");
  expect_within("the momentum", momentum);
  shared_->momentum.set(momentum);
  if (momentum == 0 || shared_->has_momentum.get()) return;
  shared_->has_momentum.set(true);
  shared_->add_slots();
}

Value Group::lr_value() const { return shared_->lr.variable; }

void Group::update(const std::vector<Value>& gradients) const {
  const Shared& group = *shared_;
  std::vector<bool> flags;
  flags.reserve(group.parameters.size());
  for (const Variable& parameter : group.parameters) flags.push_back(parameter.trainable());
  const Value is_active = constant(Tensor::from(flags));
  assign(group.steps, group.steps + cast(is_active, i64));

  Progress progress{lr_value(), {}, cast(maximum(group.steps, 1), group.dtype), is_active, group.scalars};
  if (group.rule.momentum && group.has_momentum.get()) progress.momentum = group.momentum.variable;
  const Rule::Update next = group.rule.start(progress);
  for (int64_t i = 0; i < std::ssize(group.parameters); ++i) {
    const Variable& parameter = group.parameters[i];
    const Value value = parameter;  // also for a frozen one: reading it makes `jit` watch its flag
    if (!parameter.trainable()) continue;
    const DType dtype = working_type(parameter);
    assign(parameter, cast(next({cast(value, dtype), cast(gradients.at(i), dtype), group.slots[i], i}),
                           parameter.dtype()));
  }
}

State Group::state() const {
  const Group self = *this;
  State state;
  const auto add = [&](const char* name, const std::function<double()>& get,
                       void (Group::*set)(double) const) {
    state.add(
        name, [get] { return Tensor::scalar(get()); },
        [self, set](const Tensor& number) { (self.*set)(number.item<double>()); });
  };
  add("lr", [self] { return self.lr(); }, &Group::set_lr);
  // Until something fixes it, it follows `lr`, and so it must in a resumed run.
  static constexpr double unfixed = -1;
  state.add(
      "initial_lr", [self] { return Tensor::scalar(self.shared_->initial_lr.value_or(unfixed)); },
      [self](const Tensor& number) {
        if (number.item<double>() == unfixed) return self.shared_->initial_lr.reset();
        self.set_initial_lr(number.item<double>());
      });
  if (shared_->rule.momentum && shared_->has_momentum.get())
    add("momentum", [self] { return self.shared_->momentum.number; }, &Group::set_momentum);
  state.add("steps", shared_->steps);
  for (const auto& [name, variable] : shared_->scalars) state.add(name, variable);
  for (size_t i = 0; i < shared_->slots.size(); ++i)
    for (const auto& [name, variable] : shared_->slots[i]) state.add(fmt::format("{}.{}", i, name), variable);
  return state;
}

void Groups::set_lr(double lr) const {
  for (const Group& group : groups()) group.set_lr(lr);
}

std::vector<Variable> Groups::parameters() const {
  std::vector<Variable> all;
  for (const Group& group : groups())
    all.insert(all.end(), group.parameters().begin(), group.parameters().end());
  return all;
}

void Groups::add(std::vector<Variable> parameters, Rule rule) const {
  std::set<const void*> seen;
  for (const std::vector<Variable>& list : {this->parameters(), parameters})
    for (const Variable& parameter : list)
      if (!seen.insert(parameter.identity()).second)
        fail("the parameter '{}' is given to the optimiser twice", parameter.name());
  const std::string label = groups().empty() ? "optimizer" : fmt::format("optimizer.{}", groups().size());
  groups_->emplace_back(std::move(parameters), std::move(rule), label);
}

State Groups::state_of_groups() const {
  return State::live([groups = groups_] {
    State state;
    for (size_t i = 0; i < groups->size(); ++i) state.add(std::to_string(i), (*groups)[i].state());
    return state;
  });
}

}  // namespace weft::optim
